#include "rmtfast/data.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

// An array of another type or byte order, which NumPy converts one block at a time.
class ConvertedSource : public Source {
 public:
  ConvertedSource(const py::array& X, bool single_precision)
      : Source({X.shape(0), X.shape(1), single_precision,
                std::abs(X.strides(1)) < std::abs(X.strides(0))}),
        X_(share(X)) {}

  void read(Rows rows, Index col, View<double> out) const override { fill(rows, col, out); }
  void read(Rows rows, Index col, View<float> out) const override { fill(rows, col, out); }

 private:
  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    if (out.size() == 0) return;
    const py::gil_scoped_acquire gil;
    const py::object wanted = rows.listed
                                  ? py::object(py::array_t<Index>(out.rows(), rows.listed))
                                  : py::object(py::slice(rows.first, rows.first + out.rows(), 1));
    constexpr Index size = sizeof(T);
    const py::array_t<T> target({out.rows(), out.cols()},
                                {out.rowStride() * size, out.colStride() * size}, out.data(),
                                py::none());
    target[py::ellipsis()] = (*X_)[py::make_tuple(wanted, py::slice(col, col + out.cols(), 1))];
  }

  std::shared_ptr<py::object> X_;
};

Data dense_data(const py::array& X) {
  if (X.ndim() != 2) throw py::value_error("X must have two dimensions");
  if (X.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) {
    if (py::isinstance<py::array_t<double>>(X)) return Data(view_of<double>(X), share(X));
    if (py::isinstance<py::array_t<float>>(X)) return Data(view_of<float>(X), share(X));
  }
  return Data(std::make_shared<ConvertedSource>(X, X.dtype().kind() == 'f' && X.itemsize() == 4));
}

template <class T>
using Contiguous = py::array_t<T, py::array::c_style | py::array::forcecast>;

Data sparse_data(Index rows, Index cols, const Contiguous<Index>& starts,
                 const Contiguous<Index>& columns, const Contiguous<double>& values) {
  if (starts.size() != rows + 1 || starts.at(rows) > std::min(columns.size(), values.size())) {
    throw py::value_error("sparse X must have index arrays that match its shape and its values");
  }
  // SciPy sorts a matrix in place, even to sum it, so the core never shares only some of its
  // arrays.
  const auto own = [](const auto& array) {
    return std::vector(array.data(), array.data() + array.size());
  };
  const auto copy =
      std::make_shared<std::tuple<std::vector<Index>, std::vector<Index>, std::vector<double>>>(
          own(starts), own(columns), own(values));
  return Data::sparse(rows, cols, std::get<0>(*copy).data(), std::get<1>(*copy).data(),
                      std::get<2>(*copy).data(), copy);
}

const Registration data_registration(Stage::basics, [](py::module_& m) {
  py::class_<Data>(m, "Data")
      .def_static("dense", &dense_data, "X"_a)
      .def_static("sparse", &sparse_data, "rows"_a, "cols"_a, "starts"_a, "columns"_a, "values"_a)
      .def_property_readonly("rows", &Data::rows)
      .def_property_readonly("cols", &Data::cols)
      .def_property_readonly("single_precision", &Data::single_precision)
      .def("select_rows", &Data::select_rows, "rows"_a)
      .def("to_matrix", &Data::to_matrix, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
