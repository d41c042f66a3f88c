#include "sample/softmax/held_out.hpp"

#include "base/report.hpp"
#include "sample/softmax/link.hpp"

namespace rmtfast::softmax {

// Where no row can vote, the curves count them all.
HeldOut::HeldOut(Problem& problem)
    : problem_(problem),
      folds_(refitted_folds(problem)),
      newton_(problem),
      fits_(problem, newton_),
      votes_(votes_of(problem, folds_)),
      abstentions_((votes_.array() == 0).count()),
      check_(problem, newton_, votes_) {
  constexpr Index nodes = 5;
  votes_ = votes_.any() ? Vector(votes_ / votes_.sum()) : problem.shares;
  factors_ = Vector::Ones(1);
  if (problem.is_softmax() && !newton_.is_dense() && folds_.empty())
    factors_ = Vector::LinSpaced(nodes, kLeastFactor, kGreatestFactor);
}

Summary HeldOut::fit(double z, double tolerance) {
  Summary summary;
  summary.z = z_ = z;
  summary.report = fits_.solve(z, tolerance);
  summary.train_loss = newton_.loss();
  if (folds_.empty()) {
    newton_.leave_one_out(shifts_);
  } else {
    Report refits = refit_folds(problem_, newton_, folds_, fits_.at(z), z, shifts_);
    refits.residual = 0;
    merge(summary.report, refits);
  }
  summary.rounding_error = newton_.rounding_error();
  summary.marks = newton_.mark(votes_, fits_.at(z), shifts_, factors_);
  if (!is_exact()) summary.first_prediction = check_.first_prediction(fits_.at(z), shifts_);
  return summary;
}

Summary HeldOut::survey(double z) {
  constexpr double for_dense = 1e-15, for_blocks = 1e-4;
  return fit(z, newton_.is_dense() ? for_dense : for_blocks);
}

Summary HeldOut::polish(double z) { return fit(z, newton_.full_accuracy()); }

std::pair<double, double> HeldOut::read(const Summary& summary, double factor) const {
  const Vector weights = search::lagrange_weights(factors_, factor);
  const Vector& errors = summary.marks.error_rates;
  return {std::exp(weights.dot(summary.marks.losses.array().log().matrix())),
          std::clamp(weights.dot(errors), errors.minCoeff(), errors.maxCoeff())};
}

Check HeldOut::check() {
  if (has_groups() || abstentions_ == problem_.rows()) return {};
  return check_.run(fits_.at(z_), z_, shifts_, !is_exact());
}

// The same rows leave at both z, so most of their noise cancels.
double HeldOut::slope_of_factor(const Check& check, double checked_z, const Summary& summary) {
  constexpr double steepest = 0.1;
  const double z = summary.z;
  const double ratio = check_.first_ratio(fits_.at(z), z, summary.first_prediction);
  const double slope = (ratio - check.first_ratio) / (std::log(z) - std::log(checked_z));
  return std::isfinite(slope) ? std::clamp(slope, -steepest, steepest) : 0;
}

SoftmaxFit HeldOut::publish(const Summary& summary, double factor) {
  const Index p = problem_.all.cols();
  const Matrix coefficients = problem_.features.coefficients(fits_.at(z_));
  SoftmaxFit fit;
  fit.z = z_;
  fit.coef = coefficients.topRows(p);
  fit.intercept = coefficients.row(p);
  fit.train_loss = summary.train_loss;
  fit.report = summary.report;

  Matrix scores = std::move(shifts_);
  if (!is_exact()) scores *= factor;
  add_scores(problem_, fits_.at(z_), scores);
  for_each_panel(scores.rows(), scores.cols(), [&](Index first, Index count) {
    const Matrix block = scores.middleRows(first, count);
    const Index* labels = &problem_.labels[first];
    fit.alo_error_rate += weight_of_errors(labels, &votes_[first], block);
    fit.alo_loss += row_losses(problem_.loss, labels, block).dot(votes_.segment(first, count));
  });

  const auto& [kept, dropped] = problem_.split;
  if (dropped.size() == 0) {
    fit.alo_scores = std::move(scores);
    return fit;
  }
  const Matrix predicted = multiply({problem_.all.select_rows(dropped)}, fit.coef);
  fit.alo_scores.resize(problem_.all.rows(), problem_.classes);
  for (Index c = 0; c < problem_.classes; ++c) {
    for (Index i = 0; i < kept.size(); ++i) fit.alo_scores(kept[i], c) = scores(i, c);
    for (Index i = 0; i < dropped.size(); ++i)
      fit.alo_scores(dropped[i], c) = predicted(i, c) + fit.intercept[c];
  }
  return fit;
}

}  // namespace rmtfast::softmax
