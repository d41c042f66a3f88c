#include "rmtfast/data.hpp"

#include <atomic>
#include <thread>

#include "base/parallel.hpp"
#include "reference.hpp"
#include "rmtfast/execution.hpp"
#include "rmtfast/features.hpp"
#include "rmtfast/resolvent.hpp"
#include "rmtfast/ridge.hpp"

namespace rmtfast::test {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Every entry is seen at the address where Eigen keeps it.
template <class M>
void expect_no_copy(M&& A) {
  for (const MatrixRef view : {MatrixRef(A), Data(A).source().doubles()}) {
    ASSERT_EQ(view.rows(), A.rows());
    ASSERT_EQ(view.cols(), A.cols());
    for (Index i = 0; i < A.rows(); ++i)
      for (Index j = 0; j < A.cols(); ++j) EXPECT_EQ(&view(i, j), &A.coeffRef(i, j));
  }
}

TEST(Data, EigenObjectsGoInWithoutACopy) {
  Eigen::MatrixXd columns(5, 4);
  RowMajor rows(5, 4);
  Eigen::Matrix3d fixed;
  expect_no_copy(columns);
  expect_no_copy(rows);
  expect_no_copy(fixed);
  expect_no_copy(columns.transpose());
  expect_no_copy(columns.block(1, 1, 3, 2));
  expect_no_copy(columns.row(2));
  expect_no_copy(rows.block(1, 1, 3, 2));
  expect_no_copy(rows.col(2));
  expect_no_copy(Eigen::Ref<Eigen::MatrixXd>(columns.topRows(3)));
  expect_no_copy(Eigen::Ref<RowMajor>(rows));
  expect_no_copy(Eigen::Map<RowMajor>(columns.data(), 2, 10));
  expect_no_copy(Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<2>>(rows.data(), 10));
  EXPECT_EQ(Data(rows.topRows(2)).source().doubles().data(), rows.data());
  EXPECT_EQ(Data(Eigen::Ref<const RowMajor>(rows)).source().doubles().data(), rows.data());
  EXPECT_EQ(VectorRef(rows.col(2)).data(), &rows(0, 2));
  const Eigen::MatrixXf floats(2, 2);
  EXPECT_EQ(Data(floats).source().floats().data(), floats.data());
}

// An expression has no memory to refer to.
static_assert(!std::is_convertible_v<decltype(2 * Matrix()), Data>);

TEST(Data, OwnsATemporaryMatrix) {
  const Matrix X = gaussian(6, 3);
  const auto constant = [&]() -> const Matrix { return X; };
  const Data from_const = constant(), from_floats = Eigen::Matrix2f{{1, 0}, {0, 1}};
  const Resolvent Q(Matrix(X), 0.5);
  EXPECT_TRUE(close(from_const.to_matrix(), X, 0));
  EXPECT_TRUE(close(from_floats.to_matrix(), identity(2), 0));
  EXPECT_TRUE(close(Q.samples().to_matrix(), X, 0));

  Matrix moved = X;
  const double* address = moved.data();
  EXPECT_EQ(Data(std::move(moved)).source().doubles().data(), address);
}

TEST(Data, SparseAndSelectedRows) {
  const Index starts[] = {0, 2, 2, 3}, columns[] = {0, 1, 1};
  const double values[] = {1, 2, 3}, expected[] = {0, 3, 0, 0, 1, 2};
  const Data X = Data::sparse(3, 2, starts, columns, values);
  EXPECT_TRUE(close(X.select_rows(indices({2, 1, 0})).to_matrix(), {expected, 3, 2, 2, 1}, 0));
  EXPECT_THROW(X.select_rows(indices({3})), std::invalid_argument);
  EXPECT_THROW(Data::sparse(3, 1, starts, columns, values), std::invalid_argument);
}

TEST(Features, AreTheActivationOfAnAffineMap) {
  const std::pair<const char*, double (*)(double)> activations[] = {
      {"relu", [](double t) { return std::max(t, 0.0); }},
      {"erf", [](double t) { return std::erf(t); }},
      {"tanh", [](double t) { return std::tanh(t); }},
      {"sigmoid", [](double t) { return 1 / (1 + std::exp(-t)); }},
      {"abs", [](double t) { return std::abs(t); }},
      {"cos", [](double t) { return std::cos(t); }},
      {"identity", [](double t) { return t; }}};
  const Matrix S = gaussian(19, 3);
  for (const auto& [name, sigma] : activations) {
    for (Index width : {1, 17}) {
      const Layer layer = Layer::random(3, width, {activation_named(name), width > 1, 2, 0.5, 7});
      Matrix expected = times(S, layer.weights().transpose());
      for (Index j = 0; j < width; ++j)
        for (Index i = 0; i < 19; ++i) expected(i, j) = sigma(expected(i, j) + layer.bias()[j]);
      const Data X = features(layer, S);
      EXPECT_TRUE(close(X.to_matrix(), expected, 1e-13)) << name;
      EXPECT_TRUE(close(X.select_rows(indices({18})).to_matrix(), expected.row(18), 1e-13));
      EXPECT_TRUE(close(Resolvent(X, 1).matrix(), resolvent_of(expected, 1, 19)));
    }
  }
  EXPECT_THROW(features(Layer::random(4, 2), S), std::invalid_argument);
}

TEST(Execution, ParallelLoopsCoverTheirRangeAndRethrow) {
  const ScopedExecution scope({3});
  std::atomic<Index> sum{0};
  parallel_for(1000, 7, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) sum += i;
  });
  EXPECT_EQ(sum, 499500);
  EXPECT_THROW(parallel_for(9, 1, [](Index, Index) { throw std::range_error(""); }),
               std::range_error);
}

TEST(Execution, CancellingAtAnyPointLeavesTheRidgeUsable) {
  const Matrix X = gaussian(30, 5), Y = gaussian(30, 1);
  const Vector z = vector_of({0.1, 1, 10}), expected = ridge_path(X, Y, z).loo_mse;
  struct Cancelled {};
  int cancellations = 0;
  for (bool cancelled = true; cancelled; cancellations += cancelled) {
    const Ridge ridge(X, Y);
    int left = cancellations;
    try {
      const ScopedExecution scope({1, [&](const char*, Index, Index) {
                                     if (left-- == 0) throw Cancelled();
                                   }});
      ridge_path(ridge, z);
      cancelled = false;
    } catch (const Cancelled&) {
      EXPECT_TRUE(close(ridge_path(ridge, z).loo_mse, expected));
    }
  }
  EXPECT_GT(cancellations, 0);
}

TEST(Execution, ThreadsShareARidge) {
  const Matrix X = gaussian(40, 9), Y = gaussian(40, 2);
  const Vector z = vector_of({0.1, 1});
  const Ridge ridge(X, Y);
  Matrix first, second;
  std::thread other([&] { first = ridge.leave_one_out(z).scores; });
  second = ridge.leave_one_out(z).scores;
  other.join();
  EXPECT_TRUE(close(first, second));
}

}  // namespace
}  // namespace rmtfast::test
