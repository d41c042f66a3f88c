#include "sample/ridge/solver.hpp"

#include <cmath>

#include "base/checks.hpp"
#include "base/parallel.hpp"

namespace rmtfast::sample {

SharedReduction RidgeSolver::reduction() const {
  if (SharedReduction held = std::atomic_load(&reduction_)) return held;
  const SharedReduction made = std::make_shared<Reduction>(reduce(problem_, Method::single_gram));
  std::atomic_store(&reduction_, made);
  return made;
}

SharedReduction RidgeSolver::improve(const Reduction& rough) const {
  if (rough.method == Method::orthogonal) return nullptr;
  const bool afresh = rough.method == Method::single_gram || rough.sums->cancelled > 0;
  const SharedReduction made = std::make_shared<Reduction>(
      afresh ? reduce(problem_, Method::double_gram) : reduce_by_svd(problem_, rough));
  std::atomic_store(&reduction_, made);
  return made;
}

SharedReduction RidgeSolver::reduction_for(const Vector& z) const {
  SharedReduction r = reduction();
  while (r->method != Method::orthogonal &&
         !(std::max(r->rounding(z.minCoeff()), r->rounding(z.maxCoeff())) <= r->tolerance())) {
    r = improve(*r);
  }
  return r;
}

Vector RidgeSolver::run(const Vector& z,
                        const std::function<Vector(const Reduction&)>& attempt) const {
  for (SharedReduction r = reduction_for(z);; r = improve(*r)) {
    const Vector excess = beyond_tolerance(*r, attempt(*r));
    if (r->method == Method::orthogonal || excess.maxCoeff() == 0) return excess;
  }
}

RidgeSolver RidgeSolver::without(const IndexVector& rows) const {
  const IndexVector kept = complement(rows, problem_.rows());
  RidgeProblem rest = problem_.select_rows(kept);
  const SharedReduction r = reduction();
  const bool intercept = problem_.intercept;
  if (rows.size() == 0) return RidgeSolver(std::move(rest), r);
  if (r->method == Method::orthogonal || rest.dual() != r->dual || rest.rows() <= intercept ||
      (!r->dual && rows.size() > kept.size())) {
    return RidgeSolver(std::move(rest));
  }
  auto sums = std::make_shared<Scatter>();
  if (r->dual) {
    *sums = row_scatter_of_part(*r->sums, kept, rest.X, rest.Y, rest.weights, intercept);
  } else {
    const RidgeProblem gone = problem_.select_rows(rows);
    *sums = *r->sums;
    sums->merge(column_scatter<double>(gone.X, gone.Y, gone.weights, intercept), -1);
    // Rows that hold nearly all the weight, or of Y's spread, leave too few digits behind.
    if (!(sums->weight > 1e-3 * r->sums->weight &&
          (sums->squares.array() >= 1e-6 * r->sums->squares.array()).all())) {
      return RidgeSolver(std::move(rest));
    }
  }
  sums->cancelled = r->noise() * r->sums->weight;
  const SharedReduction start =
      std::make_shared<Reduction>(r->dual ? reduce_rows(sums, r->method, intercept, rest.weights)
                                          : reduce_columns(sums, r->method, intercept));
  return RidgeSolver(std::move(rest), start);
}

Coefficients RidgeSolver::coefficients(const Vector& z) const {
  Coefficients fit;
  const Vector excess = run(z, [&](const Reduction& r) {
    fit = sample::coefficients(r, &problem_, z);
    return fit.rounding;
  });
  fit.rounding = excess;
  return fit;
}

// A small group goes through its block of the hat matrix, a large one through a new reduction.
Vector RidgeSolver::leave_groups_out(const Reduction& r, const Groups& groups, const Vector& z,
                                     const Visitor& visit) const {
  const Index m = z.size(), d = problem_.Y.cols();
  const double order = r.order(), nodes = std::min<Index>(m, 40);
  Vector rounding = Vector::Zero(m);
  Groups small;
  for (Index g = 0; g < groups.count(); ++g) {
    const Index size = groups.size(g), *members = groups.rows.data() + groups.starts[g];
    const double by_block = (nodes * order + m * size / 3.0) * size * size;
    const double by_reduction = 12 * std::pow(order, 3) + 200.0 * problem_.rows() + 1e6;
    if (r.dual || by_block < by_reduction) {
      small.rows.insert(small.rows.end(), members, members + size);
      small.starts.push_back(small.rows.size());
      continue;
    }
    const IndexVector rows = Eigen::Map<const IndexVector>(members, size);
    const RidgeProblem held = problem_.select_rows(rows);
    const RidgeSolver rest = without(rows);
    const Vector& weights = rest.problem().weights;
    const double left = weights.size() ? weights.sum() : rest.problem().rows();
    const Index block = std::max<Index>(1, (Index{1} << 22) / (size * d));
    for (Index first = 0; first < m; first += block) {
      const Vector part = z.segment(first, std::min(block, m - first)) * (r.sums->weight / left);
      Matrix residuals;
      if (rest.problem().rows() == 1 && r.intercept) {
        residuals = rest.problem().Y.replicate(size, part.size());
      } else {
        const Coefficients fit = rest.coefficients(part);
        residuals = predict(*rest.reduction(), held.X, fit.coef);
        auto worst = rounding.segment(first, part.size());
        worst = worst.cwiseMax(fit.rounding);
      }
      for (Index k = 0; k < part.size(); ++k) {
        auto scores = residuals.middleCols(k * d, d);
        scores = held.Y - scores;
        visit({{0, members}, first + k, scores, nullptr});
      }
    }
  }
  if (small.count() == 0) return rounding;
  return rounding.cwiseMax(r.rounding(z, sweep_groups(problem_, r, small, z, visit)));
}

Vector beyond_tolerance(const Reduction& r, Vector rounding) {
  for (double& error : rounding) error = error <= r.tolerance() ? 0 : error < 1 ? error : 1;
  return rounding;
}

void warn_of_rounding(Report& report, const char* what, const Vector& z, const Vector& rounding) {
  if (rounding.maxCoeff() == 0) return;
  double largest_z = 0;
  for (Index k = 0; k < z.size(); ++k) largest_z = std::max(largest_z, rounding[k] > 0 ? z[k] : 0);
  report.residual = rounding.maxCoeff();
  report.warnings.push_back(
      join("at z <= ", largest_z, ", rounding may leave a relative error of up to 1e",
           std::ceil(std::log10(report.residual)), " in ", what,
           ": X has nearly dependent columns or rows, or a row has leverage near 1. Raise z, put "
           "the columns on one scale, or drop duplicates"));
}

}  // namespace rmtfast::sample
