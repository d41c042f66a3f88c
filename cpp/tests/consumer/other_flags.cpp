// Compiled with other vector flags than the library and without inlining, so that it offers the
// linker its own copy of each Eigen function. In this copy the allocator can be made to abort,
// which it will if the library ever runs it.
#define EIGEN_RUNTIME_NO_MALLOC

#include <cassert>
#include <rmtfast/rmtfast.hpp>
#include <stdexcept>

template <class Call>
auto without_our_allocator(Call call) {
  Eigen::internal::set_is_malloc_allowed(false);
  auto result = call();
  Eigen::internal::set_is_malloc_allowed(true);
  return result;
}

int main() {
  using namespace rmtfast;
  for (const Index p : {3, 19, 45}) {
    const Index n = 31;
    // Aligned by this program's rule, and freed by the library when the last handle goes.
    const Data X = Eigen::MatrixXd(Eigen::MatrixXd::Random(n, p));
    const Eigen::VectorXd y = Eigen::ArrayXd::Random(n).sign();
    const Vector z = Vector::Constant(1, 0.5);
    const LossPtr loss = squared_loss();

    const RidgeCurve ridge = without_our_allocator([&] { return ridge_path(X, y, z); });
    const RobustPath robust = without_our_allocator([&] { return robust_path(X, y, *loss, z); });
    assert(std::abs(ridge.loo_mse[0] - robust.fits[0].loo_loss) < 1e-8);

    // Allocated there and freed here, then the reverse.
    Matrix Q = without_our_allocator([&] { return Resolvent(X, 0.5).matrix(); });
    const Mixture mixture = Mixture::shared(Matrix(Matrix::Zero(1, p)), Q, Vector::Constant(1, n));
    assert(Data::owning(std::move(Q)).rows() == p);
    const RidgeTheory theory = without_our_allocator([&] { return ridge_theory(mixture, z); });
    // These inputs say nothing of the target 1, so the head can only overfit.
    assert(theory.train_mse[0] < 1 && theory.test_mse[0] > 1);
    const Spectrum spectrum = without_our_allocator([&] { return Spectrum(mixture); });
    assert(spectrum.report().converged);

    try {
      Resolvent(X, -1);
      assert(false);
    } catch (const std::invalid_argument&) {
    }
  }
}
