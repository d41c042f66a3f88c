#include "solvers/lanczos/lanczos.hpp"

#include <limits>
#include <utility>

#include "base/parallel.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::lanczos {
namespace {

// A chunk of each of a few blocks stays in the cache, and its sums keep their digits in floats.
Index rows_per_chunk(Index stride) { return std::clamp<Index>((1 << 14) / stride, 16, 1024); }

// 1/β, or 0 once a column has exhausted its Krylov space.
Vector inverses(const Vector& beta) {
  return (beta.array() > 1e-18).select(beta.cwiseInverse(), 0);
}

template <class T>
VectorOf<T> padded(const Vector& values, Index stride) {
  VectorOf<T> all = VectorOf<T>::Zero(stride);
  all.head(values.size()) = values.cast<T>();
  return all;
}

// Column c of w becomes a[c]·w + b[c]·x. Returns its inner product with that of y, which may be w.
template <class T>
Vector combine(Block<T>& w, const Vector& a, const Block<T>& x, const Vector& b,
               const Block<T>& y) {
  const Index width = w.stride(), grain = rows_per_chunk(width);
  const VectorOf<T> own = padded<T>(a, width), other = padded<T>(b, width);
  Matrix sums = Matrix::Zero(width, w.rows() / grain + 1);
  parallel_for(w.rows(), grain, [&](Index begin, Index end) {
    VectorOf<T> part = VectorOf<T>::Zero(width);
    simd::run([=, a = own.data(), b = other.data(), sum = part.data(), w = w.data(), x = x.data(),
               y = y.data()] {
      for (Index row = begin * width; row < end * width; row += width) {
#pragma omp simd
        for (Index c = 0; c < width; ++c) {
          w[row + c] = a[c] * w[row + c] + b[c] * x[row + c];
          sum[c] += w[row + c] * y[row + c];
        }
      }
    });
    sums.col(begin / grain) = part.template cast<double>();
  });
  return sums.topRows(w.cols()).rowwise().sum();
}

// Adds to column c of each sum the vectors first, first + 1, …, times their weights(c, j).
template <class T>
void add_vectors(const std::shared_ptr<const Block<T>>* vectors, Index first, Index count,
                 const std::vector<MatrixOf<T>>& weights, std::vector<Block<T>>& sums) {
  const Index width = sums[0].stride();
  parallel_for(sums[0].rows(), rows_per_chunk(width) / 2, [&](Index begin, Index end) {
    for (Index j = first; j < first + count; ++j) {
      for (std::size_t k = 0; k < sums.size(); ++k) {
        if (j >= weights[k].cols()) continue;
        simd::run([=, v = vectors[j - first]->data(), sum = sums[k].data(), y = &weights[k](0, j)] {
          for (Index row = begin * width; row < end * width; row += width) {
#pragma omp simd
            for (Index c = 0; c < width; ++c) sum[row + c] += y[c] * v[row + c];
          }
        });
      }
    }
  });
}

}  // namespace

// T/z + I = LDLᵀ, a step at a time, for each column. With l below L's diagonal and Lζ = ‖b‖e₁,
//
//   r = Σ_j (ζ_j/D_j)·p_j        p_j = v_j − l_j·p_{j−1}
//
// and the residual of the equations has the norm of the next ζ.
template <class T>
class Lanczos<T>::Factorisation {
 public:
  using Array = Eigen::ArrayXd;

  Factorisation(const Vector& z, const Vector& norms) : z_(z), zeta_(norms) {
    below_ = off_diagonal_ = p_square_ = r_dot_p_ = r_square_ = b_dot_r_ = Array::Zero(z.size());
  }

  void add(const Vector& alpha, const Vector& next_beta) {
    const Array pivot = 1 + alpha.array() / z_ - below_ * off_diagonal_, length = zeta_ / pivot;
    positive_ = positive_ && (pivot > 0).all();
    p_square_ = 1 + below_.square() * p_square_;
    r_dot_p_ *= -below_;
    r_square_ += length * (2 * r_dot_p_ + length * p_square_);
    r_dot_p_ += length * p_square_;
    b_dot_r_ += length * zeta_;
    belows.push_back(below_);
    lengths.push_back(length);
    off_diagonal_ = next_beta.array() / z_;
    below_ = off_diagonal_ / pivot;
    zeta_ *= -below_;
  }

  // r errs by at most the residual. Aᵀr errs by √z/2 times that, and its square is z(bᵀr − ‖r‖²).
  bool meets(const Goal& goal) const {
    const Array square = goal.of_coefficients
                             ? Array((4 * (b_dot_r_ - r_square_)).max(1e-16 * r_square_))
                             : r_square_;
    return steps() > 0 && (zeta_.square() <= goal.tolerance * goal.tolerance * square).all();
  }

  Index steps() const { return lengths.size(); }
  double least_z() const { return z_.minCoeff(); }
  bool is_positive() const { return positive_; }

  std::vector<Vector> belows, lengths;  // l_j and ζ_j/D_j

 private:
  Array z_, zeta_, below_, off_diagonal_, p_square_, r_dot_p_, r_square_, b_dot_r_;
  bool positive_ = true;
};

template <class T>
Lanczos<T>::Lanczos(Product product, Block<T> B, double room, double cancelled)
    : product_(std::move(product)),
      capacity_(std::max(2.0, room / (sizeof(T) * B.size()))),
      cancelled_(cancelled) {
  const Vector ones = Vector::Ones(B.cols());
  beta_ = {combine(B, ones, B, 0 * ones, B).cwiseSqrt()};
  before_ = current_ = std::make_shared<Block<T>>(std::move(B));
}

// β_{j+1}v_{j+1} = Kv_j − β_j v_{j−1} − α_j v_j
template <class T>
auto Lanczos<T>::successor(Index j, const Shared& before, const Shared& current, Vector& alpha,
                           Vector& beta) const -> Shared {
  const auto next = spare_ ? std::move(spare_) : std::make_shared<Block<T>>();
  product_(*current, *next);
  const Vector unit = inverses(beta_[j]), ones = Vector::Ones(unit.size());
  const Vector back = j ? Vector(-beta_[j].cwiseProduct(inverses(beta_[j - 1]))) : 0 * ones;
  alpha = combine(*next, unit, *before, back, *current).cwiseProduct(unit);
  beta = combine(*next, unit.cwiseSign(), *current, -alpha.cwiseProduct(unit), *next).cwiseSqrt();
  if (before.use_count() == 1) spare_ = std::const_pointer_cast<Block<T>>(before);
  return next;
}

template <class T>
void Lanczos<T>::step() {
  if (steps() < capacity_) basis_.push_back(current_);
  Vector alpha, beta;
  Shared next = successor(steps(), before_, current_, alpha, beta);
  before_ = std::exchange(current_, std::move(next));
  norm_ = std::max(norm_, (alpha + beta).maxCoeff());
  alpha_.push_back(std::move(alpha));
  beta_.push_back(std::move(beta));
  checkpoint();
}

template <class T>
double Lanczos<T>::rounding(double z) const {
  return std::numeric_limits<T>::epsilon() / 2 * (norm_ + cancelled_) / z;
}

template <class T>
void Lanczos<T>::advance(Factorisation& factors, const Goal& goal) {
  const Index j = factors.steps();
  if (j == steps()) step();
  factors.add(alpha_[j], beta_[j + 1]);
  const double z = factors.least_z(), condition = (norm_ + cancelled_) / z;
  const bool coarse = rounding(z) > goal.rounding;
  if (coarse || !factors.is_positive()) throw OutOfReach{true, z, j, condition};
  if (j >= goal.most_steps) throw OutOfReach{false, z, j, condition};
}

template <class T>
std::vector<Block<T>> Lanczos<T>::solve(const Vector& z, const Goal& goal) {
  const Index rows = current_->rows(), cols = current_->cols(), stride = current_->stride();
  std::vector<MatrixOf<T>> weights;
  std::vector<Block<T>> solutions;
  Index needed = 0;
  for (const double shift : z) {
    Factorisation factors(Vector::Constant(cols, shift), beta_[0]);
    while (!factors.meets(goal)) advance(factors, goal);
    // Back substitution gives the weight of each v_j in r.
    weights.emplace_back(stride, factors.steps());
    Vector carried = Vector::Zero(cols);
    for (Index j = factors.steps(); j-- > 0;) {
      const Vector y = factors.lengths[j] - carried;
      weights.back().col(j) = padded<T>(y.cwiseProduct(inverses(beta_[j])), stride);
      carried = y.cwiseProduct(factors.belows[j]);
    }
    needed = std::max(needed, factors.steps());
    solutions.emplace_back(rows, cols);
  }
  const Index kept = std::min<Index>(needed, basis_.size());
  add_vectors(basis_.data(), 0, kept, weights, solutions);
  if (kept == needed) return solutions;
  Shared before = basis_[kept - 2], current = basis_[kept - 1];
  for (Index j = kept; j < needed; ++j) {
    Vector alpha, beta;
    Shared next = successor(j - 1, before, current, alpha, beta);
    before = std::exchange(current, std::move(next));
    add_vectors(&current, j, 1, weights, solutions);
  }
  return solutions;
}

template <class T>
Block<T> Lanczos<T>::solve_each(const Vector& z, const Goal& goal) {
  capacity_ = 0;
  Factorisation factors(z, beta_[0]);
  Block<T> r(current_->rows(), current_->cols()), p = r;
  for (Index j = 0; !factors.meets(goal); ++j) {
    advance(factors, goal);
    combine(p, -factors.belows[j], *before_, inverses(beta_[j]), p);
    combine(r, Vector::Ones(z.size()), p, factors.lengths[j], r);
  }
  return r;
}

template class Lanczos<float>;
template class Lanczos<double>;

}  // namespace rmtfast::lanczos
