// Each output's own z, from GCV and a few exact errors.
#include "base/report.hpp"
#include "rmtfast/ridge_outputs.hpp"
#include "search/grid.hpp"
#include "solvers/ridge/rotated_rows.hpp"

namespace rmtfast {
namespace {

using namespace sample;

constexpr Index kLatticePerDecade = 8;
constexpr double kLatticeCeiling = 1e5;  // Over the largest eigenvalue.
// Shares of the error: a smaller gain ends a descent, and a greater one is looked for elsewhere.
constexpr double kFlatGain = 1e-6, kMissedGain = 5e-3;

// The search for one block of outputs. Errors that were not needed are infinite.
template <class Rotated>
class Descent {
 public:
  Descent(const Rotated& rows, Matrix Y, const Vector& z, const Matrix& slacks)
      : rows_(rows),
        block_(rows.load(std::move(Y))),
        z_(z),
        slacks_(slacks),
        errors_(Matrix::Constant(z.size(), block_.rhs.cols(), HUGE_VAL)),
        best_(block_.rhs.cols()) {}

  // Starts at the largest z at which GCV is about least. No leave-one-out error is below the
  // training MSE over the largest (1 − h)², so a decade is tried only if that bound allows a gain.
  void scout(double least_scale) {
    const Matrix training = rows_.training_mse(block_, z_).transpose();
    const Vector mean = slacks_.colwise().mean(), most = slacks_.colwise().maxCoeff();
    for (Index c = 0; c < best_.size(); ++c) {
      const Vector gcv = training.col(c).cwiseQuotient(mean.cwiseAbs2());
      const double good = gcv.minCoeff() * (1 + 10 * kFlatGain);
      for (best_[c] = z_.size() - 1; best_[c] > 0 && !(gcv[best_[c]] <= good);) --best_[c];
      request(c, best_[c]);
    }
    evaluate();
    for (Index k = z_.size() - 1; k >= 0 && z_[k] > least_scale / 100; k -= kLatticePerDecade / 2) {
      for (Index c = 0; c < best_.size(); ++c) {
        const bool far = std::abs(k - best_[c]) >= kLatticePerDecade;
        const double bound = training(k, c) / (most[k] * most[k]);
        if (far && bound < (1 - kMissedGain) * errors_(best_[c], c)) request(c, k);
      }
      evaluate();
    }
  }

  void descend() {
    do {
      for (Index c = 0; c < best_.size(); ++c) {
        const Index k = best_[c];
        request(c, k > 0 && std::isinf(errors_(k - 1, c)) ? k - 1 : std::min(k + 1, z_.size() - 1));
      }
    } while (evaluate());
  }

  Index best(Index c) const { return best_[c]; }
  double error(Index c) const { return errors_(best_[c], c); }

  GridEdge edge(Index c) const {
    const Index k = best_[c], last = z_.size() - 1, inner = k == 0 ? 1 : last - 1;
    if (last == 0 || (k != 0 && k != last)) return GridEdge::none;
    const double per_decade = kLatticePerDecade * (errors_(inner, c) - errors_(k, c));
    const double noise = 1e-11 * block_.units[c] * block_.units[c];
    if (!(per_decade > search::kGainThatMatters * errors_(k, c) + noise)) return GridEdge::none;
    return k == 0 ? GridEdge::lower : GridEdge::upper;
  }

 private:
  void request(Index c, Index k) {
    if (!std::isinf(errors_(k, c))) return;
    outputs_.push_back(c);
    places_.push_back(k);
  }

  // Whether anything had been requested.
  bool evaluate() {
    if (outputs_.empty()) return false;
    const Vector mse = rows_.held_out_mse(block_, outputs_, z_, slacks_, places_);
    for (Index j = 0; j < mse.size(); ++j) {
      const Index c = outputs_[j];
      errors_(places_[j], c) = std::min(std::numeric_limits<double>::max(), mse[j]);
      if (mse[j] < (1 - kFlatGain) * errors_(best_[c], c)) best_[c] = places_[j];
    }
    outputs_.clear();
    places_.clear();
    checkpoint();
    return true;
  }

  const Rotated& rows_;
  const typename Rotated::Block block_;
  const Vector& z_;
  const Matrix& slacks_;
  Matrix errors_;
  IndexVector best_;
  std::vector<Index> outputs_, places_;
};

// On the z that this reduction resolves. Nothing if an output needs a better reduction.
template <class Rotated>
std::optional<OutputMinima> minima_on(const Rotated& rows, const Reduction& r, const Data& Y) {
  const Vector all =
      search::log_grid(r.least_useful_z(), r.top() * kLatticeCeiling, kLatticePerDecade);
  const Matrix all_slacks = rows.slacks(all);
  const Vector rounding = beyond_tolerance(r, r.rounding(all, all_slacks.colwise().minCoeff()));
  const bool last_resort = r.method == Method::orthogonal;
  Index count = 0;
  while (count < all.size() && rounding[all.size() - 1 - count] <= (last_resort ? kSpoiled : 0))
    ++count;
  if (count == 0 && last_resort) count = all.size();
  const Index skipped = all.size() - count;
  if (!last_resort && (count == 0 || (skipped > 0 && all[skipped] > r.least_scale())))
    return std::nullopt;

  const Matrix slacks = all_slacks.rightCols(count);
  OutputMinima minima{all.tail(count), Vector(Y.cols()), Vector(Y.cols()), {}, {}};
  Vector doubts(Y.cols());
  bool cut_short = false;
  for_each_output_block(Y, [&](Index first, Index outputs) {
    if (cut_short) return;
    Descent<Rotated> descent(rows, read_outputs(Y, first, outputs), minima.grid, slacks);
    descent.scout(r.spectrum.lower > 0 ? 10 * r.spectrum.lower : r.least_scale());
    descent.descend();
    for (Index c = 0; c < outputs; ++c) {
      minima.z[first + c] = minima.grid[descent.best(c)];
      minima.mse[first + c] = descent.error(c);
      minima.edge.push_back(descent.edge(c));
      doubts[first + c] = rounding[skipped + descent.best(c)];
      cut_short |= !last_resort && skipped > 0 && minima.edge.back() == GridEdge::lower;
    }
  });
  if (cut_short) return std::nullopt;
  warn_of_rounding(minima.report, "the residuals", minima.z, doubts);
  return minima;
}

}  // namespace

OutputMinima output_minima(const Ridge& ridge, const Data& Y) {
  const Ridge::State& state = ridge.state();
  require(state.held_out.folds.are_single_rows(),
          "ridge must have no groups and no gap, which GCV cannot scout");
  const Data kept = kept_outputs(state, Y);
  for (SharedSystem system = survey(state.solver);; system = state.solver.improve(*system)) {
    const Reduction& r = *system->reduction;
    std::optional<OutputMinima> minima = with_rotated_rows(
        state.solver.set(), r, [&](const auto& rows) { return minima_on(rows, r, kept); });
    if (!minima) continue;
    append(minima->report, ridge.warnings());
    return std::move(*minima);
  }
}

}  // namespace rmtfast
