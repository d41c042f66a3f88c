// Equations (5) and (6), in the terms of HatForm. I − H and the residuals are affine in
// R = (T + zI)⁻¹, so they are computed at a skeleton's nodes and combined for each z.
#include "solvers/ridge/leave_out.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "base/stripes.hpp"
#include "linalg/lapack.hpp"
#include "linalg/zolotarev.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr Index kZBlock = 40;
// A panel's fits are read again for each block of z, so it holds about as many as stay in a cache.
constexpr Index kFitsInPanel = Index{1} << 19;

// Some of the z, by their places in the caller's grid.
struct Part {
  std::vector<Index> places;
  Vector nodes;
  // (nodes + 1) × places: takes the terms in R at each node, then the constant term, to each z.
  Matrix combination;
};

// Halves the grid until what is held for each node, `per_node` numbers, fits a budget.
void split(const Reduction& r, const Vector& z, std::vector<Index> places, double per_node,
           std::vector<Part>& parts) {
  const Index m = places.size();
  Vector values(m);
  for (Index k = 0; k < m; ++k) values[k] = z[places[k]];
  if (values[m - 1] / kWidestSkeleton <= values[0]) {
    const Skeleton basis = skeleton(values, r.spectrum, r.skeleton_tolerance());
    const Index nodes = basis.nodes.size();
    if (m == 1 || nodes * per_node <= std::max(0x1p24, 2.0 * r.order() * r.order())) {
      Matrix combination(nodes + 1, m);
      for (Index k = 0; k < m; ++k) {
        combination.col(k).head(nodes) = r.hat_form().factor(values[k]) * basis.weights.col(k);
      }
      combination.row(nodes).setConstant(r.hat_form().constant);
      parts.push_back({std::move(places), basis.nodes, std::move(combination)});
      return;
    }
  }
  split(r, z, {places.begin(), places.begin() + m / 2}, per_node, parts);
  split(r, z, {places.begin() + m / 2, places.end()}, per_node, parts);
}

std::vector<Part> parts_of(const RidgeSystem& system, const Vector& z, double block_numbers) {
  const Reduction& r = *system.reduction;
  std::vector<Index> places(z.size());
  std::iota(places.begin(), places.end(), 0);
  std::sort(places.begin(), places.end(), [&](Index a, Index b) { return z[a] < z[b]; });
  std::vector<Part> parts;
  split(r, z, std::move(places), (r.order() + 256.0) * system.rhs.outputs() + block_numbers, parts);
  return parts;
}

View<double> reshaped(Vector& storage, Index rows, Index cols) {
  if (storage.size() < rows * cols) storage.resize(rows * cols);
  return {storage.data(), rows, cols, 1, rows};
}

// Takes a panel of rows from its fits at the nodes to its residuals at each z.
class PanelFit {
 public:
  PanelFit(const TrainingSet& set, const RidgeSystem& system, const Part& part)
      : set_(set), r_(*system.reduction), rhs_(system.rhs), part_(part) {}

  // fit(fits) must write u_iᵀR·rhs at the nodes.
  template <class Fit>
  void load(Rows rows, Index count, Fit fit) {
    const Index d = rhs_.outputs(), nodes = part_.nodes.size();
    shares.resize(count);
    for (Index i = 0; i < count; ++i) shares[i] = set_.weight(rows[i]) / r_.weight;
    scales = r_.row_scales(shares);
    const View<double> fits = reshaped(fits_, count, d * (nodes + 1));
    fit(fits.middleCols(0, d * nodes));
    const Mean& mean = rhs_.mean;
    for (Index c = 0; c < d; ++c)
      for (Index i = 0; i < count; ++i)
        fits(i, d * nodes + c) = set_.Y(rows[i], c) - mean.value[c] - mean.remainder[c];
    if (r_.unpenalised.cols()) {
      Matrix along(count, r_.unpenalised.cols());
      for (Index i = 0; i < count; ++i)
        along.row(i) = r_.unpenalised.row(rows[i]) / std::sqrt(shares[i]);
      gemm(-1, along, rhs_.explained, 1, fits.middleCols(d * nodes, d));
    }
    if (scales.b.size()) shift_and_scale(fits, nullptr, scales.b.data());
  }

  // Runs body(place, residuals, values) for each z, where `values` combines the columns of `terms`.
  template <class Body>
  void for_each_z(MatrixRef terms, Body body) {
    const Index count = shares.size(), d = rhs_.outputs(), m = part_.combination.cols();
    const MatrixRef fits(fits_.data(), count * d, terms.cols(), 1, count * d);
    for (Index first = 0; first < m; first += kZBlock) {
      const Index block = std::min(kZBlock, m - first);
      const MatrixRef combination = MatrixRef(part_.combination).middleCols(first, block);
      const View<double> residuals = reshaped(residuals_, count * d, block);
      const View<double> values = reshaped(values_, terms.rows(), block);
      gemm(1, fits, combination, 0, residuals);
      gemm(1, terms, combination, 0, values);
      for (Index k = 0; k < block; ++k) {
        body(part_.places[first + k], View<double>(&residuals(0, k), count, d, 1, count),
             &values(0, k));
      }
      checkpoint();
    }
  }

  Vector shares;
  RowScales scales;

 private:
  const TrainingSet& set_;
  const Reduction& r_;
  const RightHandSide& rhs_;
  const Part& part_;
  Vector fits_, residuals_, values_;
};

// Adds to the training sums at one z, and divides the residuals by the slack.
void leave_each_out(View<double> residuals, double* slack, const double* shares, double floor,
                    double* inverse, TrainingSums& sums, Index k) {
  const Index count = residuals.rows();
  simd::run([=] {
    for (Index i = 0; i < count; ++i) {
      slack[i] = slack[i] > floor ? slack[i] : floor;
      inverse[i] = 1 / slack[i];
    }
  });
  const Eigen::Map<Vector> slacks(slack, count);
  sums.slack[k] += slacks.sum();
  sums.least_slack[k] = std::min(sums.least_slack[k], slacks.minCoeff());
  for (Index c = 0; c < residuals.cols(); ++c) {
    Eigen::Map<Vector> r(&residuals(0, c), count);
    sums.mse[k] += r.cwiseAbs2().dot(Eigen::Map<const Vector>(shares, count));
    r.array() *= Eigen::Map<Vector>(inverse, count).array();
  }
}

// One thread's panels of a pass over single rows.
class RowStripe {
 public:
  RowStripe(const TrainingSet& set, const RidgeSystem& system, const Part& part, const RowMap& map)
      : r_(*system.reduction), nodes_(part.nodes.size()), map_(map), panel_(set, system, part) {}

  void sweep(Index first, Index count, const Visitor& visit, TrainingSums& sums) {
    const View<double> terms = reshaped(terms_, count, nodes_ + 1);
    const View<double> forms = terms.middleCols(0, nodes_);
    panel_.load({first}, count,
                [&](View<double> fits) { map_.apply(first, buffers_, forms, fits); });
    if (panel_.scales.a.size()) shift_and_scale(forms, nullptr, panel_.scales.a.data());
    for (Index i = 0; i < count; ++i)
      terms(i, nodes_) =
          1 - r_.intercept * panel_.shares[i] - r_.unpenalised_hat(first + i, first + i);
    inverse_.resize(count);
    panel_.for_each_z(terms, [&](Index k, View<double> residuals, double* slack) {
      leave_each_out(residuals, slack, panel_.shares.data(), r_.hat_form().least_slack,
                     inverse_.data(), sums, k);
      visit({{first}, k, residuals, slack});
    });
  }

 private:
  const Reduction& r_;
  Index nodes_;
  const RowMap& map_;
  PanelFit panel_;
  RowBuffers buffers_;
  Vector terms_, inverse_;
};

// residuals = D⁻¹S⁻¹D·residuals with D = diag(roots), for S = lower(I − H_gg). Returns an estimate
// of S's least eigenvalue: the least pivot, or less if an uneven probe vector shows it.
double leave_group_out(MatrixRef S, const double* roots, View<double> residuals, double floor) {
  const Index size = S.rows(), d = residuals.cols();
  Matrix L(size, size), B(size, d + 1);
  double shift = 0;
  for (int attempt = 0;; ++attempt) {
    copy<double, double>(S, L);
    L.diagonal().array() += shift;
    if (cholesky(L)) break;
    if (attempt == 40) return 0;
    shift = std::max({floor, 10 * shift, 1e-16 * S.eigen().diagonal().maxCoeff()});
  }
  for (Index i = 0; i < size; ++i) {
    for (Index c = 0; c < d; ++c) B(i, c) = roots[i] * residuals(i, c);
    B(i, d) = (i * 37 % 101 - 47.5) / 30;  // The probe: scattered, with a spread of about 1.
  }
  cholesky_solve(L, B);
  for (Index c = 0; c < d; ++c)
    for (Index i = 0; i < size; ++i) residuals(i, c) = B(i, c) / roots[i];
  if (shift > 0) return 0;
  return std::min(std::pow(L.diagonal().minCoeff(), 2), 1 / B.col(d).cwiseAbs().maxCoeff());
}

template <class T>
Vector sweep_groups_in(const TrainingSet& set, const RidgeSystem& system, const Groups& groups,
                       const Vector& z, const Visitor& visit) {
  constexpr Index kPanelRows = 256;
  const Reduction& r = *system.reduction;
  Index largest = 0;
  for (Index g = 0; g < groups.count(); ++g) largest = std::max(largest, groups.size(g));
  const std::vector<Part> parts =
      parts_of(system, z, 1.0 * largest * std::max(largest, kPanelRows));
  Progress progress("Holding out each group", groups.rows.size() * parts.size());
  Vector least = Vector::Ones(z.size()), storage;
  Panel<double> whitened;
  RowBuffers::Pair<T> buffers;
  for (const Part& part : parts) {
    PanelFit panel(set, system, part);
    const ShiftedFactors factors(r.T, part.nodes);
    const Matrix solutions = factors.solve(system.rhs.rotated);
    const Index nodes = part.nodes.size();
    for (Index begin = 0, end = 0; begin < groups.count(); begin = end) {
      const Index first = groups.starts[begin];
      Index entries = 0;
      do {
        entries += groups.size(end) * groups.size(end);
      } while (++end < groups.count() && groups.starts[end + 1] - first <= kPanelRows);
      const Index count = groups.starts[end] - first;
      // Runs body(row, block) over the panel's groups, whose blocks lie end to end from `values`.
      const auto for_each_group = [&](double* values, auto body) {
        for (Index g = begin; g < end; ++g) {
          const Index size = groups.size(g);
          body(groups.starts[g] - first, View<double>(values, size, size, 1, size));
          values += size * size;
        }
      };

      std::vector<Index> places, scored;  // Of the scored rows: in the panel, and in the set.
      for (Index g = begin; g < end; ++g) {
        for (Index k = groups.starts[g]; k < groups.starts[g] + groups.scored[g]; ++k) {
          places.push_back(k - first);
          scored.push_back(groups.rows[k]);
        }
      }

      const Rows rows{0, groups.rows.data() + first};
      View<const T> U;
      panel.load(rows, count, [&](View<double> fits) {
        U = rotate_and_fit(r, set.X, rows, solutions, buffers, fits);
      });
      const Vector roots = panel.shares.cwiseSqrt(), scales = panel.scales.a.cwiseSqrt();
      const View<double> terms = reshaped(storage, entries, nodes + 1);
      std::fill_n(terms.data(), terms.size(), 0.0);
      const View<double> V = whitened.shape(count, r.order());
      for (Index node = 0; node < nodes; ++node) {
        factors.whiten(node, U, V);
        if (scales.size()) shift_and_scale(V, nullptr, scales.data());
        for_each_group(&terms(0, node), [&](Index row, View<double> block) {
          syrk(1, V.middleRows(row, block.rows()), 0, block);
        });
        checkpoint();
      }
      for_each_group(&terms(0, nodes), [&](Index row, View<double> block) {
        for (Index j = 0; j < block.cols(); ++j)
          for (Index i = j; i < block.rows(); ++i)
            block(i, j) =
                (i == j) - r.intercept * roots[row + i] * roots[row + j] -
                r.unpenalised_hat(groups.rows[first + row + i], groups.rows[first + row + j]);
      });
      panel.for_each_z(terms, [&](Index k, View<double> residuals, double* blocks) {
        for_each_group(blocks, [&](Index row, View<double> S) {
          const double slack = leave_group_out(S, &roots[row], residuals.middleRows(row, S.rows()),
                                               r.hat_form().least_slack);
          least[k] = std::min(least[k], slack);
        });
        Matrix kept(places.size(), residuals.cols());
        for (Index c = 0; c < kept.cols(); ++c)
          for (Index i = 0; i < kept.rows(); ++i) kept(i, c) = residuals(places[i], c);
        visit({{0, scored.data()}, k, kept, nullptr});
      });
      progress.advance(count);
    }
  }
  return least;
}

}  // namespace

void Groups::add(const fit::Fold& fold) {
  rows.insert(rows.end(), fold.scored.begin(), fold.scored.end());
  std::set_difference(fold.left_out.begin(), fold.left_out.end(), fold.scored.begin(),
                      fold.scored.end(), std::back_inserter(rows));
  starts.push_back(rows.size());
  scored.push_back(fold.scored.size());
}

Visitor store_scores(const TrainingSet& set, const Index* places, LeaveOneOut& result) {
  return [&set, &result, place = Rows{0, places}](const Residuals& held) {
    const Index count = held.residuals.rows(), d = held.residuals.cols();
    for (Index c = 0; c < d; ++c) {
      double* scores = &result.scores(0, held.z_index * d + c);
      for (Index i = 0; i < count; ++i) {
        scores[place[held.rows[i]]] = set.Y(held.rows[i], c) - held.residuals(i, c);
      }
    }
    for (Index i = 0; held.slack && i < count; ++i) {
      result.leverages(place[held.rows[i]], held.z_index) = 1 - held.slack[i];
    }
  };
}

TrainingSums sweep_rows(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                        const std::vector<Visitor>& visitors, Accurate accurate) {
  const Reduction& r = *system.reduction;
  TrainingSums total{Vector::Zero(z.size()), Vector::Zero(z.size()), Vector::Ones(z.size())};
  std::vector<TrainingSums> sums(visitors.size(), total);
  const std::vector<Part> parts = parts_of(system, z, 0);
  Progress progress("Holding out each row", rows.rows() * parts.size());
  for (const Part& part : parts) {
    const Nodes nodes(system, part.nodes);
    const std::unique_ptr<RowMap> map = row_map(rows, system, nodes, accurate);
    const double width = r.order() + nodes.solutions.cols();
    const double products = width * r.order() + 8.0 * z.size() * system.rhs.outputs();
    const Index height = std::clamp<Index>(kFitsInPanel / nodes.solutions.cols(), 256, 4096);
    const Stripes stripes(rows.rows(), {products, width, 0, height}, visitors.size());
    std::vector<RowStripe> states(stripes.count(), RowStripe(rows, system, part, *map));
    const auto sweep = [&](Index stripe, Index first, Index count) {
      states[stripe].sweep(first, count, visitors[stripe], sums[stripe]);
    };
    stripes.for_each_panel(sweep, &progress);
  }
  for (const TrainingSums& stripe : sums) {
    total.mse += stripe.mse;
    total.slack += stripe.slack;
    total.least_slack = total.least_slack.cwiseMin(stripe.least_slack);
  }
  return total;
}

Vector sweep_groups(const TrainingSet& set, const RidgeSystem& system, const Groups& groups,
                    const Vector& z, const Visitor& visit) {
  return system.reduction->method == Method::single_gram
             ? sweep_groups_in<float>(set, system, groups, z, visit)
             : sweep_groups_in<double>(set, system, groups, z, visit);
}

}  // namespace rmtfast::sample
