// The head that a forecast refits on subsamples, and how its scores are judged.
#pragma once

#include "rmtfast/head.hpp"
#include "rmtfast/subsamples.hpp"

namespace rmtfast::sample {

// Scores are n×d, for all the pilot's rows.
class SubsampleHead {
 public:
  // It refers to the pilot.
  explicit SubsampleHead(const SubsamplePilot& pilot);

  // The pilot's own, which is also among `metrics`: those are the MSE, for a classifier the error
  // rate, and then any other.
  Metric metric() const { return metric_; }
  const std::vector<Metric>& metrics() const { return metrics_; }

  // B above b at each z of any grid, from these ascending rows.
  std::function<std::vector<Matrix>(const Vector&)> fits_to(IndexVector rows);
  Matrix scores(const Matrix& coefficients) const;
  // Each row's loss, by which z is chosen.
  Vector row_losses(const Matrix& scores) const;
  // n×m: each metric's terms among the rows that have `weights`; for the AUC, 1 less those. The log
  // loss passes over the classes that the `fitted` rows lack.
  Matrix errors(const Matrix& scores, const Vector& weights, const IndexVector& fitted) const;
  // The same for the pilot's own held-out scores.
  Matrix own_errors(const Vector& weights, const IndexVector& fitted) const;

 private:
  Vector whole_losses(const Matrix& scores) const;
  struct Known {
    IndexVector rows;
    double z;
    Matrix coefficients;
  };
  // Under a loss, starting from an earlier fit to some of these rows. One that has seen other rows
  // would flatter their scores, wherever the solver stops short.
  std::vector<Matrix> fit(const IndexVector& rows, const Vector& grid);
  Matrix start_for(const IndexVector& rows, double z) const;
  std::optional<Link> link() const;
  const Matrix& own_decisions() const;
  Matrix class_errors(const Matrix& scores, const Matrix& decisions, const Vector& weights,
                      const IndexVector& fitted) const;

  const SubsamplePilot& pilot_;
  Matrix Y_;  // One-hot for a classifier.
  Metric metric_;
  std::vector<Metric> metrics_{Metric::mse};
  std::vector<Known> known_;
};

}  // namespace rmtfast::sample
