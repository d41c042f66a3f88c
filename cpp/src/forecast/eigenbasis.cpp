#include <cmath>

#include "forecast/hat_basis.hpp"
#include "linalg/blas.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr double kMostKeptCoordinates = 0x1p24;

struct Eigenbasis : HatBasis {
  Vector kernel(double z) const {
    const auto lambda = eigenvalues.array();
    if (!system) return -z / (lambda + z);
    Vector k = lambda / (lambda + z);
    k[k.size() - 1] = set->intercept;
    return k;
  }

  void rotate(Index first, Panel<double>& read, View<double> U) const {
    const Data& X = set->X;
    const View<double> block = read.shape(U.rows(), X.cols(), X.source().layout().row_major);
    system->reduction->read_centred(X, {first}, 0, block);
    gemm(1, block, rotation, 0, U);
    std::fill_n(&U(0, U.cols() - 1), U.rows(), set->intercept / std::sqrt(set->rows()));
  }

  Matrix middle(const Vector& z, MatrixRef B) const override {
    const Index run = B.cols() / z.size();
    Matrix result = B.eigen();
    for (Index k = 0; k < z.size(); ++k)
      result.middleCols(k * run, run).array().colwise() *= kernel(z[k]).array();
    return result;
  }

  std::function<std::unique_ptr<PanelFits>()> prepare(const Vector& z) const override;

  Vector eigenvalues;
  Matrix targets;
  Matrix coordinates;  // U, unless it is too large to keep.
  // Primal only.
  std::shared_ptr<const TrainingSet> set;
  SharedSystem system;
  Matrix rotation;
};

class EigenbasisFits : public PanelFits {
 public:
  EigenbasisFits(const Eigenbasis& basis, const Vector& z) : basis_(basis), z_(z) {}

  MatrixRef load(Index first, Index count) override {
    const Index width = basis_.eigenvalues.size();
    if (basis_.coordinates.size()) {
      U_ = MatrixRef(basis_.coordinates).middleRows(first, count);
    } else {
      basis_.rotate(first, read_, rotated_.shape(count, width));
      U_ = rotated_.shape(count, width);
    }
    const View<double> squares = squares_.shape(count, width);
    for (Index j = 0; j < width; ++j)
      for (Index i = 0; i < count; ++i) squares(i, j) = U_(i, j) * U_(i, j);
    return U_;
  }

  void evaluate(Index start, View<double> diagonals, View<double> fits) override {
    const Index m = diagonals.cols() / 2, d = basis_.targets.cols();
    Matrix powers(U_.cols(), 2 * m), solutions(U_.cols(), d * m);
    for (Index k = 0; k < m; ++k) {
      powers.col(2 * k) = basis_.kernel(z_[start + k]);
      powers.col(2 * k + 1) = powers.col(2 * k).cwiseAbs2();
      solutions.middleCols(k * d, d) = powers.col(2 * k).asDiagonal() * basis_.targets;
    }
    gemm(1, squares_.shape(U_.rows(), U_.cols()), powers, 0, diagonals);
    gemm(1, U_, solutions, 0, fits);
  }

 private:
  const Eigenbasis& basis_;
  Vector z_;
  MatrixRef U_;
  Panel<double> read_, rotated_, squares_;
};

std::function<std::unique_ptr<PanelFits>()> Eigenbasis::prepare(const Vector& z) const {
  return [this, z] { return std::make_unique<EigenbasisFits>(*this, z); };
}

}  // namespace

std::shared_ptr<const HatBasis> dual_eigenbasis(Vector eigenvalues, Matrix U, Matrix targets) {
  const auto basis = std::make_shared<Eigenbasis>();
  basis->eigenvalues = std::move(eigenvalues);
  basis->targets = std::move(targets);
  basis->coordinates = std::move(U);
  return basis;
}

std::shared_ptr<const HatBasis> primal_eigenbasis(std::shared_ptr<const TrainingSet> set,
                                                  SharedSystem system, Vector eigenvalues,
                                                  Matrix rotation, Matrix targets) {
  const Index n = set->rows(), p = rotation.rows(), width = rotation.cols();
  const auto basis = std::make_shared<Eigenbasis>();
  basis->eigenvalues = std::move(eigenvalues);
  basis->targets = std::move(targets);
  basis->set = std::move(set);
  basis->system = std::move(system);
  basis->rotation = std::move(rotation);
  if (1.0 * n * width > kMostKeptCoordinates) return basis;
  basis->coordinates.resize(n, width);
  Panel<double> read;
  for_each_panel(n, p, [&](Index first, Index count) {
    basis->rotate(first, read, View<double>(basis->coordinates).middleRows(first, count));
  });
  return basis;
}

}  // namespace rmtfast::sample
