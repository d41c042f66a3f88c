// A Source written once for both precisions, as Derived::fill<T>(rows, col, out).
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

template <class Derived>
class SourceOf : public Source {
 public:
  using Source::Source;
  void read(Rows rows, Index col, View<double> out) const final { self().fill(rows, col, out); }
  void read(Rows rows, Index col, View<float> out) const final { self().fill(rows, col, out); }

 private:
  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

}  // namespace rmtfast
