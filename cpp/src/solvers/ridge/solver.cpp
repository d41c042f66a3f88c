#include "solvers/ridge/solver.hpp"

#include <cmath>

#include "base/parallel.hpp"
#include "base/report.hpp"

namespace rmtfast::sample {

SharedSystem RidgeSolver::keep(RidgeSystem made) const {
  const SharedSystem shared = std::make_shared<RidgeSystem>(std::move(made));
  ++*reductions_;
  std::atomic_store(&system_, shared);
  return shared;
}

SharedSystem RidgeSolver::system(double least_z) const {
  const SharedSystem held = std::atomic_load(&system_);
  return held ? held : keep(reduce(set_, Method::single_gram, least_z));
}

bool RidgeSolver::is_in_floats() const {
  const SharedSystem held = std::atomic_load(&system_);
  return held && held->reduction->method == Method::single_gram;
}

SharedSystem RidgeSolver::improve(const RidgeSystem& rough) const {
  const Reduction& r = *rough.reduction;
  if (r.method == Method::orthogonal) return nullptr;
  const bool afresh = r.method == Method::single_gram || r.cancelled > 0;
  return keep(afresh ? reduce(set_, Method::double_gram) : r.by_svd(set_, rough.rhs));
}

SharedSystem RidgeSolver::system_for(const Vector& z) const {
  for (SharedSystem tried = system(z.minCoeff());; tried = improve(*tried)) {
    const Reduction& r = *tried->reduction;
    const double worst = std::max(r.rounding(z.minCoeff()), r.rounding(z.maxCoeff()));
    if (r.method == Method::orthogonal || worst <= r.tolerance()) return tried;
  }
}

Vector RidgeSolver::run(const Vector& z,
                        const std::function<Vector(const RidgeSystem&)>& attempt) const {
  for (SharedSystem tried = system_for(z);; tried = improve(*tried)) {
    const Vector excess = beyond_tolerance(*tried->reduction, attempt(*tried));
    if (tried->reduction->method == Method::orthogonal || excess.maxCoeff() == 0) return excess;
  }
}

RidgeSolver RidgeSolver::without(const IndexVector& rows) const {
  TrainingSet rest = set_.select_rows(complement(rows, set_.rows()));
  const SharedSystem whole = system();
  if (rows.size() == 0 && !borrowed_) return RidgeSolver(std::move(rest), whole);
  std::optional<RidgeSystem> start;
  if (!borrowed_ && whole->reduction->method != Method::orthogonal &&
      rest.rows() > rest.intercept) {
    start = whole->reduction->without(set_, rows, rest);
  }
  return RidgeSolver(std::move(rest),
                     start ? std::make_shared<RidgeSystem>(std::move(*start)) : nullptr);
}

RidgeSolver RidgeSolver::with_targets(Matrix Y, bool share_reduction) const {
  RidgeSolver other(TrainingSet{set_.X, std::move(Y), set_.weights, set_.intercept,
                                set_.kernel_columns, set_.penalty_factors});
  if (!share_reduction) return other;
  other.reductions_ = reductions_;
  const std::shared_ptr<const Reduction> r = system()->reduction;
  if (r->method == Method::single_gram && !may_use_floats(other.set_)) return other;
  other.system_ = std::make_shared<RidgeSystem>(RidgeSystem{r, r->right_hand_side(other.set_)});
  other.borrowed_ = true;
  return other;
}

Coefficients RidgeSolver::coefficients(const Vector& z) const {
  return coefficients(Shifts{z, set_.Y.cols()});
}

Coefficients RidgeSolver::coefficients(const Shifts& shifts) const {
  Coefficients fit;
  const Vector excess = run(shifts.z, [&](const RidgeSystem& system) {
    fit = sample::coefficients(system, &set_, shifts);
    return fit.rounding;
  });
  fit.rounding = excess;
  return fit;
}

// A small group goes through its block of the hat matrix, a large one through a new reduction.
Vector RidgeSolver::leave_groups_out(const RidgeSystem& system, const fit::Folds& folds,
                                     const Vector& z, const Visitor& visit,
                                     const std::vector<Index>* only) const {
  constexpr std::size_t kRowsPerSweep = 1 << 20;  // A wide gap lists each row many times.
  const Reduction& r = *system.reduction;
  const Index m = z.size(), d = set_.Y.cols();
  Vector rounding = Vector::Zero(m);
  Groups small;
  const auto sweep_small = [&] {
    if (small.count())
      rounding = rounding.cwiseMax(r.rounding(z, sweep_groups(set_, system, small, z, visit)));
    small = {};
  };
  for (Index g = 0, count = only ? only->size() : folds.count(); g < count; ++g) {
    const fit::Fold fold = folds[only ? (*only)[g] : g];
    const Index size = fold.left_out.size();
    if (!is_refitted(r, size, m)) {
      small.add(fold);
      if (small.rows.size() > kRowsPerSweep) sweep_small();
      continue;
    }
    const TrainingSet held = set_.select_rows(fold.scored);
    const RidgeSolver rest = without(fold.left_out);
    const double left = rest.set().total_weight();
    const Index block = std::max<Index>(1, (Index{1} << 22) / (size * d));
    for (Index first = 0; first < m; first += block) {
      const Vector part = z.segment(first, std::min(block, m - first)) * (r.weight / left);
      Matrix residuals;
      if (rest.set().rows() == 1 && r.intercept) {
        residuals = rest.set().Y.replicate(held.rows(), part.size());
      } else {
        const Coefficients fit = rest.coefficients(part);
        residuals = sample::predict(*rest.system(), held.X, fit.coef);
        auto worst = rounding.segment(first, part.size());
        worst = worst.cwiseMax(fit.rounding);
      }
      for (Index k = 0; k < part.size(); ++k) {
        auto scores = residuals.middleCols(k * d, d);
        scores = held.Y - scores;
        visit({{0, fold.scored.data()}, first + k, scores, nullptr});
      }
    }
  }
  sweep_small();
  return rounding;
}

bool is_refitted(const Reduction& r, Index rows, Index m) {
  constexpr Index kUsualNodes = 40;  // Of a skeleton.
  const double nodes = std::min(m, kUsualNodes);
  return (nodes * r.order() + m * rows / 3.0) * rows * rows >= r.downdate_cost();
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
  report.warnings.push_back(rounding_warning(largest_z, report.residual, what, kDependentData));
}

}  // namespace rmtfast::sample
