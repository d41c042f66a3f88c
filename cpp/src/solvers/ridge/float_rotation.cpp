// Only the leverages need the rotated rows, so only they take floats. Fits come from X·β.
//
// Rounding moves u_i by δ_i. Its size ρ_i² = ω_i δ_iᵀRδ_i is measured for every row, at the least
// z: for random v of covariance R, the rotated row gives (u_i + δ_i)ᵀv and the row itself u_iᵀv. It
// changes e_i² by a share of at most g_i√h_i, with g_i = 4ρ_i/(1 − h_i), and by √p less where δ_i
// has no special direction. Equal rows have equal errors, but their leverages sum to at most 1. So
// if row i has the share s_i of an output's MSE, that moves by a share of about
//
//   (R6)  max g_i s_i√h_i + √(Σ g_i²s_i²/p)  ≤  max g_i s_i√h_i + max g_i√(s_i/p)
//
// A row that would take either term past the tolerance is rotated again, in doubles.
#include "base/blas_threads.hpp"
#include "base/random.hpp"
#include "linalg/blas.hpp"
#include "solvers/ridge/row_map.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr Index kErrorProbes = 8;
// Errors of second order, up to g²/8, do not average out.
constexpr double kLargestSensitivity = 2.5e-4;

class FloatRotation : public RowMap {
 public:
  FloatRotation(const TrainingSet& rows, const RidgeSystem& system, const Nodes& nodes)
      : rows_(rows),
        r_(*system.reduction),
        rhs_(system.rhs),
        nodes_(nodes),
        basis_(r_.order(), r_.order()),
        coefficients_(r_.from_basis(nodes.solutions)) {
    constexpr double kNegligible = 1e-15;  // Smaller entries would only make subnormal products.
    parallel_for(r_.order(), 256, [&](Index begin, Index end) {
      const auto columns = r_.basis.middleCols(begin, end - begin).array();
      basis_.middleCols(begin, end - begin) =
          (columns.abs() < kNegligible).select(0.0, columns).cast<float>();
    });
    nodes.z.minCoeff(&least_);
    const Matrix v = nodes.factors.colour(least_, Random(0).normal(r_.order(), kErrorProbes));
    probe_scale_ = v.cwiseAbs().maxCoeff();
    probes_ = (v / probe_scale_).cast<float>();
    probes_by_column_ = r_.from_basis(Matrix(probes_.cast<double>()));
    estimate_errors();
  }

  void apply(Index first, RowBuffers& buffers, View<double> forms,
             View<double> fits) const override {
    std::vector<Index> sensitive = rotate({first}, buffers, forms, fits);
    if (sensitive.empty()) return;
    for (Index& row : sensitive) row += first;
    Matrix exact(sensitive.size(), forms.cols());
    nodes_.factors.forms(r_.coordinates(rows_.X, {0, sensitive.data()}, exact.rows(),
                                        buffers.doubles.read, buffers.doubles.rotated),
                         exact);
    for (Index k = 0; k < exact.cols(); ++k)
      for (Index i = 0; i < exact.rows(); ++i) forms(sensitive[i] - first, k) = exact(i, k);
  }

  // Whether few of some evenly spaced rows need doubles.
  bool pays() const {
    constexpr Index kTriedRows = 64;
    Index tried[kTriedRows];
    for (Index i = 0; i < kTriedRows; ++i) tried[i] = i * rows_.rows() / kTriedRows;
    RowBuffers buffers;
    Matrix forms(kTriedRows, nodes_.z.size()), fits(kTriedRows, coefficients_.cols());
    const SingleThreadedBlas before_tasks;
    return rotate({0, tried}, buffers, forms, fits).size() <= kTriedRows / 4;
  }

 private:
  // GCV stands in for each output's MSE, which is not yet known.
  void estimate_errors() {
    const Index d = rhs_.outputs();
    const Vector traces = nodes_.factors.traces();
    inverse_errors_.resize(nodes_.solutions.cols());
    for (Index j = 0; j < inverse_errors_.size(); ++j) {
      const double z = nodes_.z[j / d], variance = rhs_.variances[j % d];
      const auto x = nodes_.solutions.col(j);
      const double training = variance - x.dot(rhs_.rotated.col(j % d) + z * x);
      const double slack = 1 - (r_.intercept + r_.order() - z * traces[j / d]) / r_.count;
      inverse_errors_[j] = variance > 0 ? slack * slack / std::max(training, 1e-16 * variance) : 0;
    }
  }

  // Fills `forms` and `fits`, and returns the places of the rows for which floats are too coarse.
  std::vector<Index> rotate(Rows rows, RowBuffers& buffers, View<double> forms,
                            View<double> fits) const {
    const Index count = forms.rows(), p = r_.order();
    const bool row_major = rows_.X.source().layout().row_major;
    const View<double> centred = buffers.doubles.read.shape(count, p, row_major);
    r_.read_centred(rows_.X, rows, 0, centred);
    gemm(1, centred, coefficients_, 0, fits);
    const View<float> single = buffers.floats.read.shape(count, p, row_major);
    copy<double, float>(centred, single);
    const View<float> U = buffers.floats.rotated.shape(count, p);
    gemm<float>(1, single, basis_, 0, U);
    nodes_.factors.forms<float, double>(U, forms);

    Matrix moved = product<float>(U, probes_).cast<double>();
    gemm(-1, centred, probes_by_column_, 1, moved);
    const Vector sizes = moved.rowwise().norm() * (probe_scale_ / std::sqrt(kErrorProbes));
    Vector weights(count);
    for (Index i = 0; i < count; ++i) weights[i] = rows_.weight(rows[i]) / r_.weight;
    const Vector shares = largest_shares(rows, weights, forms, fits);
    std::vector<Index> sensitive;
    for (Index i = 0; i < count; ++i) {
      const double h = weights[i] * (r_.intercept + forms(i, least_));
      const double g = 4 * std::sqrt(weights[i]) * sizes[i] / (1 - h);
      const double error = g * (shares[i] * std::sqrt(h) + std::sqrt(shares[i] / p));
      if (!(h < 1 && g <= kLargestSensitivity && error <= r_.tolerance())) sensitive.push_back(i);
    }
    return sensitive;
  }

  // s_i, the largest over the nodes and the outputs.
  Vector largest_shares(Rows rows, const Vector& weights, MatrixRef forms, MatrixRef fits) const {
    const Index count = forms.rows(), d = rhs_.outputs();
    const auto column = [&](MatrixRef M, Index j) {
      return Eigen::Map<const Vector>(&M(0, j), count).array();
    };
    Matrix targets(count, d);
    for (Index c = 0; c < d; ++c)
      for (Index i = 0; i < count; ++i) targets(i, c) = rows_.Y(rows[i], c) - rhs_.mean.value[c];
    Vector largest = Vector::Zero(count), factors;
    for (Index j = 0; j < fits.cols(); ++j) {
      if (j % d == 0) {
        const auto slack = 1 - weights.array() * (1.0 * r_.intercept + column(forms, j / d));
        factors = weights.array() / slack.square();
      }
      const auto squares = (targets.col(j % d).array() - column(fits, j)).square();
      largest = largest.array().max(squares * factors.array() * inverse_errors_[j]);
    }
    return largest.cwiseMin(1);
  }

  const TrainingSet& rows_;
  const Reduction& r_;
  const RightHandSide& rhs_;
  const Nodes& nodes_;
  MatrixOf<float> basis_;
  Matrix coefficients_;
  Index least_ = 0;  // The node of the least z.
  MatrixOf<float> probes_;
  Matrix probes_by_column_;  // Wv
  double probe_scale_;
  Vector inverse_errors_;  // For each solution.
};

}  // namespace

std::unique_ptr<RowMap> float_rotation(const TrainingSet& rows, const RidgeSystem& system,
                                       const Nodes& nodes) {
  constexpr double kLeastOrder = 256, kLeastWork = 1e9;
  const Reduction& r = *system.reduction;
  const double n = rows.rows(), p = r.order(), solutions = nodes.solutions.cols();
  // Forming β costs as much as rotating a row for each solution, and the fits stay in doubles.
  const bool saves =
      p >= kLeastOrder && n * p * p >= kLeastWork && n >= 4 * solutions && solutions <= 2 * p;
  if (!saves || !suits_floats(r.T.diagonal.mean())) return nullptr;
  auto rotation = std::make_unique<FloatRotation>(rows, system, nodes);
  return rotation->pays() ? std::move(rotation) : nullptr;
}

}  // namespace rmtfast::sample
