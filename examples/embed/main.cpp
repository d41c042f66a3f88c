// The resolvent, δ, the ridge path, ξ and a softmax head, each beside the same number found another
// way.
#include <Eigen/Cholesky>
#include <cmath>
#include <cstdio>
#include <rmtfast/rmtfast.hpp>

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

bool all_agree = true;

void compare(const char* what, double ours, const char* how, double theirs, double tolerance) {
  const bool agree = std::abs(ours - theirs) <= tolerance * std::abs(theirs);
  std::printf("%-24s %13.9f   %-26s %13.9f   %s\n", what, ours, how, theirs,
              agree ? "ok" : "WRONG");
  all_agree = all_agree && agree;
}

// Leave-one-out the slow way: one fit for each row.
double refitted_mse(const MatrixXd& X, const VectorXd& y, double z) {
  const Index n = X.rows();
  MatrixXd gram = X.transpose() * X;
  gram.diagonal().array() += n * z;
  const VectorXd cross = X.transpose() * y;
  double sum = 0;
  for (Index i = 0; i < n; ++i) {
    const VectorXd x = X.row(i);
    const VectorXd coef = (gram - x * x.transpose()).llt().solve(cross - y[i] * x);
    sum += std::pow(y[i] - x.dot(coef), 2);
  }
  return sum / n;
}

rmtfast::IndexVector classes_of(const VectorXd& y) {
  return (y.array() > -0.7).cast<Index>() + (y.array() > 0.7).cast<Index>();
}

}  // namespace

int main() {
  std::printf("rmtfast %s, %s kernels\n", RMTFAST_VERSION, rmtfast::simd_level());
  const Index n = 120, p = 40;
  const double z = 0.5, ratio = 1.0 * p / n;

  // One class of white Gaussian samples.
  const MatrixXd mean = MatrixXd::Zero(1, p);
  const auto white = rmtfast::Mixture::isotropic(mean, VectorXd::Ones(1), VectorXd::Constant(1, n));
  const MatrixXd X = white.sample(/*seed=*/1).X;

  const rmtfast::Resolvent Q(X, z);
  const MatrixXd identity = MatrixXd::Identity(p, p);
  const MatrixXd inverse = (X.transpose() * X / n + z * identity).llt().solve(identity);
  compare("tr Q", Q.trace(), "Eigen's inverse", inverse.trace(), 1e-10);

  // For white samples δ is the positive root of zδ² + (1 + z − p/n)δ − p/n.
  const double delta =
      rmtfast::deterministic_equivalent(white, VectorXd::Constant(1, z)).delta(0, 0);
  const double b = 1 + z - ratio;
  compare("delta", delta, "Marchenko-Pastur", (std::sqrt(b * b + 4 * z * ratio) - b) / (2 * z),
          1e-10);
  compare("delta", delta, "this sample's tr Q/n", inverse.trace() / n, 0.05);

  const VectorXd y = 0.2 * X.rowwise().sum() + white.sample(/*seed=*/2).X.col(0);
  rmtfast::RidgeOptions through_origin;
  through_origin.fit_intercept = false;
  const rmtfast::RidgeCurve curve = rmtfast::ridge_path(rmtfast::Ridge(X, y, through_origin));
  std::printf("%-24s %13.9f\n", "best z", curve.best_z);
  compare("its leave-one-out MSE", curve.best_mse, "refits", refitted_mse(X, y, curve.best_z),
          1e-7);

  // For the logistic loss and y = 1, ξ = u + κ/(1 + e^ξ), which is a contraction for κ < 4.
  const VectorXd u = VectorXd::Constant(1, -0.3), one = VectorXd::Ones(1);
  double iterated = 0;
  for (int step = 0; step < 100; ++step) iterated = u[0] + 1 / (1 + std::exp(iterated));
  compare("xi", rmtfast::xi(*rmtfast::logistic_loss(), u, /*kappa=*/one, /*y=*/one).xi[0],
          "fixed-point iteration", iterated, 1e-13);

  // Three classes. A group for each row turns approximate leave-one-out into real refits.
  const rmtfast::IndexVector labels = classes_of(y);
  const rmtfast::RobustFit head = rmtfast::softmax_path(X, labels).best;
  rmtfast::RobustOptions options;
  options.groups = rmtfast::IndexVector::LinSpaced(n, 0, n - 1);
  compare("softmax's held-out loss", head.loo_loss, "refits",
          rmtfast::softmax_fit(X, labels, head.z, options).loo_loss, 0.02);

  // The head on new rows, beside what the held-out scores said of it.
  MatrixXd X_new(20 * n, p);
  rmtfast::IndexVector new_labels(X_new.rows());
  for (Index batch = 0; batch < 20; ++batch) {
    const MatrixXd rows = X_new.middleRows(batch * n, n) = white.sample(10 + batch).X;
    new_labels.segment(batch * n, n) =
        classes_of(0.2 * rows.rowwise().sum() + white.sample(40 + batch).X.col(0));
  }
  const rmtfast::Matrix scores = rmtfast::predict(X_new, head.coef, head.intercept);
  compare("its error rate", head.loo_error_rate, "new rows",
          rmtfast::error_rate(scores, new_labels), 0.25);
  const rmtfast::Matrix logs = rmtfast::log_probabilities(scores, rmtfast::Link::softmax);
  double loss = 0;
  for (Index i = 0; i < logs.rows(); ++i) loss -= logs(i, new_labels[i]) / logs.rows();
  compare("its loss", head.loo_loss, "new rows' probabilities", loss, 0.15);

  return all_agree ? 0 : 1;
}
