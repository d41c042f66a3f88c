// Equations (15) and (16), and their Jacobian.
#include "theory/robust/system.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/lapack.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::theory {
namespace {

using linalg::product;

// A class with next to no covariance keeps this share of the pooled κ and σ, so that their
// logarithms exist.
constexpr double kFloor = 1e-9;
// A loss with a jump in its slope can hold every score on its kink, with σ = κ = 0: an SVM does so
// when it gives up on a small class. This much smoothing keeps the logarithms finite there.
constexpr double kLeastSmoothing = 1e-11;
// The round-off in Σ c_a η_a, as a share of a typical slope.
constexpr double kBalanceNoise = 1e-14;

// The weights that turn `values` into the floored value of class a.
Vector floored(Index a, const Vector& values, const Vector& shares, double floor) {
  if (values[a] < floor * shares.dot(values)) return floor * shares;
  return Vector::Unit(values.size(), a);
}

}  // namespace

Directions::Directions(const Mixture& mixture, const Targets& targets, bool fit_intercept)
    : shares(mixture.shares()),
      centre(Vector::Zero(mixture.dimension())),
      truth(centre),
      means(mixture.structure().means()) {
  if (fit_intercept) centre = product(means, shares);
  means.colwise() -= centre;
  if (const auto* linear = std::get_if<LinearTargets>(&targets)) {
    validate(*linear, mixture.dimension());
    truth = mixture.structure().to_basis(linear->coef);
  }
}

Vector Directions::load(const Vector& eta, double z) const {
  return product(means, Vector(shares.cwiseProduct(eta))) - 2 * z * truth;
}

RobustSystem::RobustSystem(const Mixture& mixture, const Loss& loss, const Targets& targets,
                           bool fit_intercept)
    : structure_(mixture.structure()),
      laws_(loss, targets, mixture.classes(), mixture.dimension()),
      directions_(mixture, targets, fit_intercept),
      inverse_(structure_.inverse<double>()),
      fit_intercept_(fit_intercept),
      k_(mixture.classes()),
      n_(mixture.total_count()) {
  const Vector &c = directions_.shares, &y = laws_.targets();
  const double spread = c.dot(structure_.traces());
  require(spread > 0, "mixture must have a class with samples and a covariance that is not zero");

  if (const auto* linear = std::get_if<LinearTargets>(&targets)) {
    first_intercept_ = fit_intercept ? 0 : -linear->intercept;
    const Vector& truth = directions_.truth;
    double square = std::pow(linear->noise.scale, 2) + std::pow(first_intercept_, 2);
    for (Index a = 0; a < k_; ++a) {
      square += c[a] * (truth.dot(structure_.apply(a, truth).col(0)) +
                        std::pow(truth.dot(directions_.means.col(a)), 2));
    }
    target_scale_ = std::sqrt(square);
  } else {
    Index largest = 0;
    c.maxCoeff(&largest);
    const double fitted = fit_intercept ? y[largest] : 0;
    require(((y.array() != fitted) && (c.array() > 0)).any(), "targets must not be ", fitted,
            " for every class with samples", fit_intercept ? " when there is an intercept" : "");
    if (!loss.is_margin()) {
      first_intercept_ = fit_intercept ? c.dot(y) : 0;
      target_scale_ = std::sqrt(c.dot((y.array() - first_intercept_).square().matrix()));
    }
    if (!loss.traits().differentiable) least_smoothing_ = kLeastSmoothing * target_scale_;
  }

  double stiffness = 0;
  for (Index a = 0; a < k_; ++a) {
    const SlopeMoments slope = laws_.slope_moments(a, first_intercept_, target_scale_, 0);
    stiffness += c[a] * std::max(slope.theta.value, std::sqrt(slope.rho.value) / target_scale_);
  }
  require(stiffness > 0 && std::isfinite(stiffness), "the ", loss.traits().name,
          " loss must have a finite slope, not always zero, at scores of size ", target_scale_);
  typical_z_ = stiffness / 2 * spread / static_cast<double>(mixture.dimension());
  easy_z_ = 2 * stiffness * (spread + directions_.means.colwise().squaredNorm().dot(c));
}

void RobustSystem::fill_slopes(Evaluation& at) const {
  at.slopes.resize(k_), at.theta.resize(k_), at.rho.resize(k_);
  for (Index a = 0; a < k_; ++a) {
    const double std =
        std::hypot(std::exp(at.x.log_std()[a]), at.setting.smoothing + least_smoothing_);
    at.slopes[a] = laws_.slope_moments(a, at.x.mean()[a], std, std::exp(at.x.log_kappa()[a]));
    at.theta[a] = at.slopes[a].theta.value;
    at.rho[a] = at.slopes[a].rho.value;
  }
  at.slope_unit = std::sqrt(directions_.shares.dot(at.rho));
}

bool RobustSystem::fill_right_sides(Evaluation& at) {
  const Vector& c = directions_.shares;
  if (!at.theta.allFinite() || !inverse_->factor(c.cwiseProduct(at.theta), 2 * at.setting.z))
    return false;
  Traces<double> traces = inverse_->traces(true);
  at.pairs = std::move(traces.pairs);
  at.kappa = traces.classes / n_;
  const Vector load = directions_.load(at.x.eta(), at.setting.z);
  at.offset = inverse_->apply(load);
  at.mean = product(directions_.means.transpose(), at.offset);
  at.variance = product(at.pairs, Vector(c.cwiseProduct(at.rho) / n_));
  const Sandwiches<double> spreads = inverse_->sandwiches(load, {});
  for (Index a = 0; a < k_; ++a) at.variance[a] += spreads.classes[a](0, 0);

  // It moves P, and wᵀΣ_a w too, which counts where w lies along directions with little variance.
  const Vector moved = structure_.round_off() * c.cwiseProduct(structure_.traces());
  const double resolved = std::pow(1e-8 * target_scale_, 2);
  at.round_off = moved.dot(at.theta) * std::min(traces.plain, 0.5 / at.setting.z) +
                 moved.sum() * at.offset.squaredNorm() / (c.dot(at.variance) + resolved);
  return true;
}

// Σ c_a E g, or zero where that is round-off.
double RobustSystem::balance(const Evaluation& at) const {
  double sum = 0;
  for (Index a = 0; a < k_; ++a) sum += directions_.shares[a] * at.slopes[a].eta.value;
  return std::abs(sum) <= kBalanceNoise * at.slope_unit ? 0 : sum;
}

// Shifts b and every μ until the slopes balance. Their sum falls as b rises.
void RobustSystem::balance_intercept(Evaluation& at) const {
  const Unknowns start = at.x;
  const auto imbalance = [&](double shift) {
    at.x.mean() = start.mean().array() + shift;
    at.x.intercept() = start.intercept() + shift;
    fill_slopes(at);
    return balance(at);
  };
  search::Point near{0, imbalance(0)};
  double reach = std::copysign(target_scale_, near.value);
  for (int doublings = 0; near.value != 0 && doublings < 100; ++doublings, reach *= 2) {
    const search::Point far{reach, imbalance(reach)};
    if (far.value != 0 && (far.value > 0) != (near.value > 0)) {
      imbalance(search::find_root(imbalance, near, far, 1e-6 * target_scale_));
      return;
    }
    near = far;
  }
}

// Two sweeps of the equations from β = 0.
Unknowns RobustSystem::guess(Setting setting) {
  Evaluation at;
  at.setting = setting;
  at.x.all.setZero(4 * k_ + 1);
  at.x.intercept() = first_intercept_;
  at.theta = at.rho = Vector::Zero(k_);
  for (int sweep = 0; sweep < 2 && fill_right_sides(at); ++sweep) {
    const Vector& c = directions_.shares;
    if (sweep == 0) at.variance.array() += std::pow(1e-2 * target_scale_, 2);
    at.x.mean() = at.mean.array() + at.x.intercept();
    for (Index a = 0; a < k_; ++a) {
      at.x.log_std()[a] =
          std::log(floored(a, at.variance, c, kFloor * kFloor).dot(at.variance)) / 2;
      at.x.log_kappa()[a] = std::log(floored(a, at.kappa, c, kFloor).dot(at.kappa));
    }
    if (sweep == 1) break;
    fit_intercept_ ? balance_intercept(at) : fill_slopes(at);
    for (Index a = 0; a < k_; ++a) at.x.eta()[a] = at.slopes[a].eta.value;
  }
  return at.x;
}

bool RobustSystem::evaluate(Setting setting, const Unknowns& x, Evaluation& at) {
  checkpoint();
  if (x.all.size() == 0 || !x.all.allFinite()) return false;
  if (x.all.segment(k_, 2 * k_).cwiseAbs().maxCoeff() > 700) return false;
  at.setting = setting;
  at.x = x;
  fill_slopes(at);
  if (!fill_right_sides(at)) return false;

  const Vector& c = directions_.shares;
  Unknowns& F = at.residual;
  F.all.resize(x.all.size());
  F.mean() = at.mean.array() + (x.intercept() - x.mean().array());
  double spread = 0;
  for (Index a = 0; a < k_; ++a) {
    const double variance = floored(a, at.variance, c, kFloor * kFloor).dot(at.variance);
    F.log_std()[a] = std::log(variance) / 2 - x.log_std()[a];
    F.log_kappa()[a] = std::log(floored(a, at.kappa, c, kFloor).dot(at.kappa)) - x.log_kappa()[a];
    F.eta()[a] = at.slopes[a].eta.value - x.eta()[a];
    spread += c[a] * std::exp(x.log_std()[a]);
  }
  F.intercept() = fit_intercept_ ? balance(at) : 0;
  // The last term keeps the tolerance above the round-off in μ.
  at.score_unit =
      spread + setting.smoothing + 1e-4 * (x.mean().cwiseAbs().maxCoeff() + target_scale_);
  return F.all.allFinite();
}

// The derivative is −2 tr(Σ_a P Σ_b P S P), with S = Σ c_l ρ_l Σ_l/n. It is symmetric in Σ_b and S,
// so one difference of the pairs, along S, gives it for every a and b.
bool RobustSystem::refresh_trace_derivative(const Evaluation& at) {
  const Vector& c = directions_.shares;
  trace_derivative_.setZero(k_, k_);
  if (at.slope_unit == 0) return true;
  const Vector along = c.cwiseProduct(at.rho) / at.slope_unit / at.slope_unit;
  const double step = 1e-5 / std::sqrt(along.dot(product(at.pairs, along).col(0)));
  if (!inverse_->factor(c.cwiseProduct(at.theta) + step * along, 2 * at.setting.z)) return false;
  trace_derivative_ =
      (inverse_->traces(true).pairs - at.pairs) * (at.slope_unit / step * at.slope_unit / n_);
  return true;
}

Matrix RobustSystem::inverse_jacobian(const Evaluation& at, bool refresh) {
  const Vector& c = directions_.shares;
  const Index k = k_, size = 4 * k + 1, last = 4 * k;
  Matrix vectors(at.offset.size(), 2 * k);
  vectors.leftCols(k) = directions_.means;
  for (Index a = 0; a < k; ++a) vectors.col(k + a) = structure_.apply(a, at.offset);
  const Matrix forms = inverse_->forms(vectors);
  if (refresh && !refresh_trace_derivative(at)) return {};

  // The derivatives of η, cθ and cρ in the unknowns, k×size each.
  const auto chain = [&](Sensitive SlopeMoments::* moment, const Vector& weights) {
    Matrix rows = Matrix::Zero(k, size);
    for (Index a = 0; a < k; ++a) {
      const Sensitive& by = at.slopes[a].*moment;
      rows(a, a) = weights[a] * by.by_mean;
      rows(a, k + a) = weights[a] * by.by_variance * 2 * std::exp(2 * at.x.log_std()[a]);
      rows(a, 2 * k + a) = weights[a] * by.by_kappa * std::exp(at.x.log_kappa()[a]);
    }
    return rows;
  };
  const Matrix d_eta = chain(&SlopeMoments::eta, Vector::Ones(k));
  const Matrix d_theta = chain(&SlopeMoments::theta, c), d_rho = chain(&SlopeMoments::rho, c);

  // Those of the right-hand sides, from dP = −P (Σ d(c_b θ_b) Σ_b) P.
  Matrix d_mean = -product(forms.topRightCorner(k, k), d_theta);
  d_mean.middleCols(3 * k, k) = forms.topLeftCorner(k, k) * c.asDiagonal();
  d_mean.col(last).setOnes();
  Matrix d_variance =
      product(Matrix(trace_derivative_ - 2 * forms.bottomRightCorner(k, k)), d_theta);
  linalg::gemm(1 / n_, at.pairs, d_rho, 1.0, d_variance);
  d_variance.middleCols(3 * k, k) = 2 * forms.bottomLeftCorner(k, k) * c.asDiagonal();
  const Matrix d_kappa = product(at.pairs, d_theta) / -n_;

  Matrix J(size, size);
  J.topRows(k) = d_mean;
  for (Index a = 0; a < k; ++a) {
    const auto of_log = [&](const Vector& values, const Matrix& derivatives, double floor) {
      const Vector weights = floored(a, values, c, floor);
      return Matrix(product(weights.transpose(), derivatives) / weights.dot(values));
    };
    J.row(k + a) = of_log(at.variance, d_variance, kFloor * kFloor) / 2;
    J.row(2 * k + a) = of_log(at.kappa, d_kappa, kFloor);
  }
  J.middleRows(3 * k, k) = d_eta;
  J.diagonal().head(last).array() -= 1;
  J.row(last).setZero();
  if (fit_intercept_) J.row(last) = product(c.transpose(), d_eta);
  // This holds b still if it is fixed, or if the loss is flat in it.
  const double slope_unit = std::max(at.slope_unit, at.x.eta().cwiseAbs().maxCoeff());
  J(last, last) = -kBalanceNoise * slope_unit / at.score_unit;

  // Pivoting needs the unknowns in their own units, and rows of one size.
  Unknowns units{Vector::Ones(size)};
  units.mean().setConstant(units.intercept() = at.score_unit);
  units.eta().setConstant(slope_unit);
  J.array().rowwise() *= units.all.transpose().array();
  const Vector rows = J.cwiseAbs().rowwise().maxCoeff();
  J.array().colwise() /= rows.array();
  if (!J.allFinite() || !linalg::invert(J)) return {};
  J.array().colwise() *= units.all.array();
  J.array().rowwise() /= rows.transpose().array();
  return J;
}

double RobustSystem::coef_variance(const Evaluation& at) {
  return inverse_->squared_traces().dot(directions_.shares.cwiseProduct(at.rho)) / n_;
}

bool RobustSystem::intercept_is_determined(const Evaluation& at) const {
  const double stiffness = directions_.shares.dot(at.theta);
  return !fit_intercept_ || kBalanceNoise * at.slope_unit <= 1e-6 * at.score_unit * stiffness;
}

}  // namespace rmtfast::theory
