// Equation (18).
#include "forecast/mse.hpp"

#include <cmath>
#include <limits>

#include "data/design.hpp"
#include "forecast/intervals.hpp"
#include "linalg/blas.hpp"
#include "simd/special.hpp"

namespace rmtfast::sample {
namespace {

// Row j's influence Σ_i γ_ij goes as γ_j(1 − h_j)² if the rows that it moves have leverages
// unrelated to its own, and as γ_j if they have the same. This power of 1 − h_j, in between,
// matches the exact sums on random features of images.
constexpr double kInfluencePower = 5.0 / 3;
// So that a row alone in its direction, as of a rare category, does not pass for a heavy tail.
constexpr double kLeastTailSlack = 0.1;

}  // namespace

double LossMeans::mse(double s) const {
  const double value = loss - s * gamma * weighted_loss / divisor(s);
  return divisor(s) > 0 && value >= 0 ? value : std::numeric_limits<double>::infinity();
}

void LossSums::Sum::add(const Vector& terms) {
  values += terms.sum();
  squares += terms.squaredNorm();
}

void LossSums::add(const PilotPanel& panel, const Vector& baseline) {
  const Index rows = panel.residuals.rows();
  const Eigen::Map<const Eigen::ArrayXd> slack(panel.slack, rows), diagonal(panel.diagonal, rows);
  const Vector gamma = Eigen::Map<const Vector>(panel.gamma, rows);
  const auto take_logs = [](Vector& values) {
    simd::map(values.data(), values.size(), [](double x) { return simd::log(x); });
  };
  Vector losses(rows), log_factors = slack;
  squared_row_norms<double>(panel.residuals, losses.data());
  take_logs(log_factors);
  Vector influence = log_factors;
  simd::map(influence.data(), rows, [](double x) { return simd::exp(kInfluencePower * x); });
  influence.array() *= gamma.array();
  if (shrinkage_ != 0) {
    log_factors = slack + shrinkage_ * (1 - slack).abs();
    take_logs(log_factors);
  }
  loss_.add(losses), gamma_.add(gamma), log_factor_.add(log_factors);
  leverage_.add((1 - slack) / slack.max(kLeastTailSlack));
  influence_ += influence.sum();
  weighted_loss_ += influence.dot(losses), weighted_gamma_ += influence.dot(gamma);
  // The dual's diagonal is negative, and is h − 1 itself.
  least_slack_ = std::min(least_slack_, (diagonal > 0).select(slack, 1.0).minCoeff());
  count_ += rows;
  if (baseline.size() == 0) return;
  Matrix terms(rows, 3);
  terms.col(0) = baseline.segment(panel.first, rows) - losses;
  terms.col(2) = influence;
  terms.col(1) = terms.col(2).cwiseProduct(losses);
  paired_ += terms.colwise().sum().transpose();
  linalg::gemm(1, terms.transpose(), terms, 1, paired_products_);
}

void LossSums::merge(const LossSums& other) {
  count_ += other.count_;
  least_slack_ = std::min(least_slack_, other.least_slack_);
  loss_.merge(other.loss_), gamma_.merge(other.gamma_);
  log_factor_.merge(other.log_factor_), leverage_.merge(other.leverage_);
  influence_ += other.influence_;
  weighted_loss_ += other.weighted_loss_, weighted_gamma_ += other.weighted_gamma_;
  paired_ += other.paired_;
  paired_products_ += other.paired_products_;
}

LossMeans LossSums::means() const {
  const double loss = loss_.values / count_;
  if (influence_ == 0) return {loss, 0, loss, 0};
  return {loss, gamma_.values / count_, weighted_loss_ / influence_, weighted_gamma_ / influence_};
}

double LossSums::variance(const Sum& sum) const {
  return std::max(0.0, sum.squares - sum.values * sum.values / count_) / (count_ - 1);
}

double LossSums::variation(const Sum& sum) const {
  const double mean = sum.values / count_;
  return mean > 1e-150 ? variance(sum) / (mean * mean) : 0;
}

double LossSums::tail_allowance() const {
  return sample::tail_allowance(count_, variation(loss_), variation(leverage_),
                                std::max(leverage_.values, 1e-150));
}

double LossSums::relative_variance(double s) const {
  return (variation(loss_) + std::pow(s / means().divisor(s), 2) * variance(gamma_)) / count_;
}

// To first order, row i adds baseline_i − e_i² + c·influence_i·(e_i² − R̃) to the gain.
double LossSums::gain_variance(double s) const {
  const LossMeans mean = means();
  const double share = s / mean.divisor(s);
  const double c = influence_ > 0 ? share * mean.gamma * count_ / influence_ : 0;
  Vector gradient(3);
  gradient << 1, c, -c * mean.weighted_loss;
  const Sum terms{gradient.dot(paired_), gradient.dot(paired_products_.lazyProduct(gradient))};
  return (variance(terms) + std::pow(share * mean.mse(s), 2) * variance(gamma_)) / count_;
}

double LossSums::unevenness() const { return std::sqrt(variance(log_factor_)); }

}  // namespace rmtfast::sample
