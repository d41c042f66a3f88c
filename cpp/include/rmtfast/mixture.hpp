// A mixture of k classes in p dimensions: their means, covariances and numbers of samples.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "rmtfast/data.hpp"

namespace rmtfast {

namespace theory {
class Structure;
}

// Immutable, cheap to copy, and safe to share between threads. `means` is k×p. Counts are reals,
// none negative; a class with a count of zero is absent from training but is still scored.
class RMTFAST_API Mixture {
 public:
  enum class Kind { dense, diagonal, isotropic, shared };

  // Asymmetry and negative eigenvalues up to this share of a covariance's size are removed;
  // larger ones are refused.
  static constexpr double kRoundOff = 1e-10;

  static Mixture dense(MatrixRef means, const std::vector<MatrixRef>& covariances, Vector counts,
                       double round_off = kRoundOff);
  // Σ_a = diag(row a of the k×p `variances`)
  static Mixture diagonal(MatrixRef means, MatrixRef variances, Vector counts);
  // Σ_a = variances[a]·I
  static Mixture isotropic(MatrixRef means, Vector variances, Vector counts);
  // Σ_a = scales[a]·covariance. No scales means all ones.
  static Mixture shared(MatrixRef means, MatrixRef covariance, Vector counts, Vector scales = {},
                        double round_off = kRoundOff);
  // The moments of the rows of X in each class, with covariances divided by the class's size.
  // `labels` takes every value in 0, …, k − 1. No counts means the sizes of the classes.
  static Mixture from_samples(const Data& X, const IndexVector& labels, Vector counts = {});

  Mixture with_counts(Vector counts) const;
  // Marks the moments as estimates from so many samples, which lets the theory warn of their bias.
  Mixture with_estimated_from(double samples) const;

  Kind kind() const;
  Index classes() const { return counts_.size(); }
  Index dimension() const { return means().cols(); }
  MatrixRef means() const;
  const Vector& counts() const { return counts_; }
  double total_count() const { return counts_.sum(); }
  Vector shares() const { return counts_ / total_count(); }
  // Zero for population moments.
  double estimated_from() const { return estimated_from_; }

  // Σ_a as a p×p matrix.
  Matrix covariance(Index a) const;
  // The covariances as they are held. Dense: side by side, p×kp. Diagonal: p×k. Isotropic: 1×k.
  // Shared: p×p, to be multiplied by `scales()`, which is empty for the other kinds.
  const Matrix& stored_covariances() const;
  const Vector& scales() const;

  struct Sample {
    Matrix X;            // n×p, class after class.
    IndexVector labels;  // n
  };
  // Gaussian samples, each count rounded to a whole number. Streams of a seed are independent, and
  // nothing is factorised anew, so a simulation can call this once for each trial.
  Sample sample(std::uint64_t seed, std::uint64_t stream = 0) const;

  // For the library's own solvers.
  const theory::Structure& structure() const;

 private:
  struct RMTFAST_INTERNAL Moments;
  Mixture(std::shared_ptr<const Moments> moments, Vector counts);

  std::shared_ptr<const Moments> moments_;
  Vector counts_;
  double estimated_from_ = 0;
};

}  // namespace rmtfast
