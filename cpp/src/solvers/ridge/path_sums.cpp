// Only the leverages need the rotated rows, and their rounding errors average out in a sum.
//
// A rotation in floats moves u_i by about σ‖x_i‖. As ω_i‖Ru_i‖² ≤ h_i/(λ + z) for the least
// eigenvalue λ, that changes e_i² by a share of at most g_i√h_i, with
//
//   g_i = 4σ√(ω_i‖x_i‖²/(λ + z))/(1 − h_i)
//
// and by √p less where the error has no special direction. Equal rows have equal errors, but their
// leverages sum to at most 1. So with t_i = ω_i e_i² g_i, the MSE moves by about
//
//   (R6)  max t_i√h_i + √(Σ t_i²/p)
#include "solvers/ridge/path_sums.hpp"

#include "data/in_memory.hpp"
#include "linalg/blas.hpp"
#include "solvers/ridge/row_map.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// Errors of second order, up to g²/8, do not average out. Rows beyond half of this take doubles.
constexpr double kLargestSensitivity = 5e-4;

// g, from the energy ω‖x‖².
struct Sensitivity {
  Sensitivity(const Reduction& r, double z)
      : scale(4 * epsilon_of(Method::single_gram) * (1 + std::sqrt(r.order()) / 8) /
              std::sqrt(r.spectrum.lower + z)) {}
  double operator()(double root_of_energy, double slack) const {
    return scale * root_of_energy / slack;
  }
  double scale;
};

// Forms from rows rotated in floats, and fits from X·β in doubles.
class FloatRotation : public RowMap {
 public:
  FloatRotation(const TrainingSet& rows, const Reduction& r)
      : rows_(rows),
        r_(r),
        basis_(large_matrix<float>(r.order(), r.order())),
        root_energies_(rows.rows()) {
    constexpr double kNegligible = 1e-15;  // Smaller entries would only make subnormal products.
    parallel_for(r.order(), 256, [&](Index begin, Index end) {
      const auto columns = r.basis.middleCols(begin, end - begin).array();
      basis_.middleCols(begin, end - begin) =
          (columns.abs() < kNegligible).select(0.0, columns).cast<float>();
    });
  }

  Matrix prepare(Matrix solutions) const override { return r_.from_basis(solutions); }

  void apply(Index first, const ShiftedFactors& factors, const Vector& z,
             const Matrix& coefficients, RowBuffers& buffers, View<double> forms,
             View<double> fits) const override {
    const Index count = forms.rows(), p = r_.order();
    const bool row_major = rows_.X.source().layout().row_major;
    MatrixRef centred = in_memory<double>(rows_.X);
    if (centred.data() && !r_.intercept) {
      centred = centred.middleRows(first, count);
    } else {
      const View<double> block = buffers.doubles.read.shape(count, p, row_major);
      r_.read_centred(rows_.X, {first}, 0, block);
      centred = block;
    }
    gemm(1, centred, coefficients, 0, fits);
    const View<float> single = buffers.floats.read.shape(count, p, row_major);
    copy<double, float>(centred, single);
    squared_row_norms<float>(single, &root_energies_[first]);
    const View<float> U = buffers.floats.rotated.shape(count, p);
    gemm<float>(1, single, basis_, 0, U);
    factors.forms<float, double>(U, forms);
    mend_sensitive_rows(first, factors, z, buffers, forms);
  }

  // √(ω_i‖x_i‖²) for the rows that have passed, or 0 if they took doubles.
  const Vector& root_energies() const { return root_energies_; }

 private:
  void mend_sensitive_rows(Index first, const ShiftedFactors& factors, const Vector& z,
                           RowBuffers& buffers, View<double> forms) const {
    Index least = 0;
    const Sensitivity g(r_, z.minCoeff(&least));
    std::vector<Index> sensitive;
    for (Index i = first; i < first + forms.rows(); ++i) {
      const double share = rows_.weight(i) / r_.weight;
      const double slack = 1 - share * (r_.intercept + forms(i - first, least));
      root_energies_[i] = std::sqrt(share * root_energies_[i]);
      if (slack > 0 && g(root_energies_[i], slack) <= kLargestSensitivity / 2) continue;
      sensitive.push_back(i);
      root_energies_[i] = 0;
    }
    if (sensitive.empty()) return;
    Matrix exact(sensitive.size(), forms.cols());
    factors.forms(r_.coordinates(rows_.X, {0, sensitive.data()}, exact.rows(), buffers.doubles.read,
                                 buffers.doubles.rotated),
                  exact);
    for (Index k = 0; k < exact.cols(); ++k)
      for (Index i = 0; i < exact.rows(); ++i) forms(sensitive[i] - first, k) = exact(i, k);
  }

  const TrainingSet& rows_;
  const Reduction& r_;
  MatrixOf<float> basis_;
  mutable Vector root_energies_;  // Each panel writes its own rows.
};

// The terms of (R6) over some rows, z × outputs, with each output's variance as its unit.
class FloatError {
 public:
  FloatError(const TrainingSet& rows, const RidgeSystem& system, const Vector& z)
      : rows_(rows),
        r_(*system.reduction),
        z_(z),
        units_(system.rhs.variances.cwiseMax(1e-300)),
        worst_(Matrix::Zero(z.size(), units_.size())),
        squares_(worst_) {}

  void add(const Residuals& held, const Vector& root_energies) {
    const Index count = held.residuals.rows(), k = held.z_index;
    const Sensitivity g(r_, z_[k]);
    factors_.resize(count);
    root_leverages_ = (1 - Eigen::Map<const Vector>(held.slack, count).array()).max(0.0).sqrt();
    for (Index i = 0; i < count; ++i)
      factors_[i] = g(root_energies[held.rows.first + i], held.slack[i]);
    sensitivity_ = std::max(sensitivity_, factors_.maxCoeff());
    if (rows_.weights.size())
      factors_.array() *= rows_.weights.segment(held.rows.first, count).array();
    for (Index c = 0; c < units_.size(); ++c) {
      const Eigen::Map<const Eigen::ArrayXd> e(&held.residuals(0, c), count);
      const auto terms = e.square() * factors_.array() * (1 / (units_[c] * r_.weight));
      worst_(k, c) = std::max(worst_(k, c), (terms * root_leverages_.array()).maxCoeff());
      squares_(k, c) += terms.square().sum();
    }
  }

  void merge(const FloatError& other) {
    worst_ = worst_.cwiseMax(other.worst_);
    squares_ += other.squares_;
    sensitivity_ = std::max(sensitivity_, other.sensitivity_);
  }

  // Whether every output's MSE is within the tolerance at every z.
  bool allows(const Matrix& held_out) const {
    const Matrix error = (worst_ + (squares_ / r_.order()).cwiseSqrt()) * units_.asDiagonal();
    return sensitivity_ <= kLargestSensitivity &&
           (error.array() <= r_.tolerance() * held_out.array()).all();
  }

 private:
  const TrainingSet& rows_;
  const Reduction& r_;
  const Vector& z_;
  Vector units_;
  Matrix worst_, squares_;
  double sensitivity_ = 0;
  Vector factors_, root_leverages_;
};

// Whether floats save time, and (R6) holds for rows that are all alike and have Gaussian errors.
bool floats_promise(const TrainingSet& rows, const RidgeSystem& system, double z) {
  constexpr double kLeastOrder = 256, kLeastWork = 1e9;
  constexpr double kLargestSquare = 40, kKurtosis = 3;  // With room for uneven rows.
  const Reduction& r = *system.reduction;
  const double n = rows.rows(), p = r.order();
  if (!fits_by_coefficients(rows, system) || p < kLeastOrder || n * p * p < kLeastWork ||
      !suits_floats(r.T.diagonal.mean())) {
    return false;
  }
  const double dof = p - z * ShiftedFactors(r.T, Vector::Constant(1, z)).traces()[0];
  const double h = std::clamp(dof / r.count, 0.0, 1.0);
  const double g = Sensitivity(r, z)(std::sqrt(r.T.diagonal.sum() / r.count), 1 - h);
  const double error = g * (kLargestSquare * std::sqrt(h) / n + std::sqrt(kKurtosis / (n * p)));
  return g <= kLargestSensitivity / 4 && error <= r.tolerance();
}

// `also(lane, held)` sees what each lane adds, for up to `threads` lanes.
CurveSums sums_by(const RowMap& map, const TrainingSet& rows, const RidgeSystem& system,
                  const Vector& z, const fit::HeldOut& rules, Index threads,
                  const std::function<void(Index, const Residuals&)>& also) {
  const Reduction& r = *system.reduction;
  CurveSums sums{{}, Matrix::Zero(z.size(), rows.Y.cols()), {}};
  std::vector<Matrix> held_out(threads, sums.held_out);
  std::vector<Visitor> lanes;
  for (Index lane = 0; lane < threads; ++lane) {
    lanes.push_back(
        [&also, lane, add = add_squares(rows, r, held_out[lane], &rules)](const Residuals& held) {
          add(held);
          also(lane, held);
        });
  }
  sums.training = sweep_rows(rows, system, z, map, lanes);
  for (const Matrix& part : held_out) sums.held_out += part;
  sums.rounding = beyond_tolerance(r, r.rounding(z, sums.training.least_slack));
  return sums;
}

}  // namespace

CurveSums path_sums(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                    const fit::HeldOut& rules, const Visitor& also) {
  const Index threads = thread_count();
  const auto show = [&](Index, const Residuals& held) {
    if (also) also(held);
  };
  if (const auto sparse = sparse_row_map(rows, system))
    return sums_by(*sparse, rows, system, z, rules, threads, show);
  if (floats_promise(rows, system, z.minCoeff())) {
    const FloatRotation rotation(rows, *system.reduction);
    std::vector<FloatError> errors(threads, FloatError(rows, system, z));
    const auto add_error = [&](Index lane, const Residuals& held) {
      errors[lane].add(held, rotation.root_energies());
      show(lane, held);
    };
    CurveSums sums = sums_by(rotation, rows, system, z, rules, threads, add_error);
    for (Index lane = 1; lane < threads; ++lane) errors[0].merge(errors[lane]);
    if (errors[0].allows(sums.held_out)) return sums;
  }
  return sums_by(*exact_row_map(rows, system), rows, system, z, rules, threads, show);
}

}  // namespace rmtfast::sample
