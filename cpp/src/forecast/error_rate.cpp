// The error rate at another size, equation (19).
#include "forecast/error_rate.hpp"

#include <random>

#include "linalg/blas.hpp"

namespace rmtfast::sample {

using namespace linalg;

Signs::Signs(const Pilot& pilot, std::uint64_t seed)
    : classes(pilot), bits(pilot.rows()), draws(noise_draws(pilot.rows(), pilot.set().Y.cols())) {
  std::mt19937_64 engine(seed);
  for (std::uint64_t& word : bits) word = engine();
}

WildBootstrap::WildBootstrap(const Pilot& pilot, const Signs& signs, Vector z, Index stripes)
    : pilot_(pilot),
      signs_(signs),
      z_(std::move(z)),
      run_(pilot.set().Y.cols() * signs.draws),
      stripes_(stripes) {}

void WildBootstrap::sign_residuals(const PilotPanel& panel, View<double> to) const {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
  Vector g(rows);
  for (Index draw = 0; draw < signs_.draws; ++draw) {
    for (Index i = 0; i < rows; ++i) g[i] = 1 - 2.0 * (signs_.bits[panel.first + i] >> draw & 1);
    for (Index c = 0; c < d; ++c) {
      Eigen::Map<Vector>(&to(0, draw * d + c), rows) =
          g.cwiseProduct(Eigen::Map<const Vector>(&panel.residuals(0, c), rows));
    }
  }
}

void WildBootstrap::gather(const PilotPanel& panel, Index size) {
  Stripe& stripe = stripes_[panel.stripe];
  stripe.rows.resize(panel.U.rows(), run_ * z_.size());
  sign_residuals(panel, View<double>(stripe.rows).middleCols(size * run_, run_));
  if (size + 1 < z_.size()) return;
  const bool started = stripe.gathered.size() > 0;
  stripe.gathered.resize(panel.U.cols(), stripe.rows.cols());
  gemm(1, panel.U.transpose(), stripe.rows, started, stripe.gathered);
}

void WildBootstrap::project() {
  if (z_.size() == 0) return;
  Matrix& total = stripes_.front().gathered;
  parallel_for(total.cols(), (Index{1} << 15) / total.rows(), [&](Index begin, Index end) {
    for (auto stripe = stripes_.begin() + 1; stripe != stripes_.end(); ++stripe)
      total.middleCols(begin, end - begin) += stripe->gathered.middleCols(begin, end - begin);
  });
  projected_ = pilot_.basis().middle(z_, total);
  stripes_.assign(stripes_.size(), {});
}

MatrixRef WildBootstrap::noise(const PilotPanel& panel, Index size) {
  Matrix& all = stripes_[panel.stripe].rows;
  if (size == 0) {
    all.resize(panel.U.rows(), projected_.cols());
    gemm(1, panel.U, projected_, 0, all);
  }
  Matrix own(all.rows(), run_);
  sign_residuals(panel, own);
  const Eigen::Map<const Eigen::ArrayXd> diagonal(panel.diagonal, all.rows());
  const Eigen::ArrayXd inverse =
      Eigen::Map<const Eigen::ArrayXd>(panel.slack, all.rows()).inverse();
  for (Index j = 0; j < run_; ++j) {
    auto noise = all.col(size * run_ + j).array();
    noise = (noise - diagonal * own.col(j).array()) * inverse;
  }
  return MatrixRef(all).middleCols(size * run_, run_);
}

}  // namespace rmtfast::sample
