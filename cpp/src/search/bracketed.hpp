// Bracketed searches in one variable.
#pragma once

#include <functional>

namespace rmtfast::search {

struct Point {
  double x, value;
};

// The minimum of f between `left` and `right`, given a point between them (or at one of them)
// that is no higher than either, to within `tolerance` in x. Never worse than `best`.
Point minimise(const std::function<double(double)>& f, Point left, Point best, Point right,
               double tolerance);

// The root of f between two points whose values differ in sign, to within `tolerance` in x.
double find_root(const std::function<double(double)>& f, Point a, Point b, double tolerance);

}  // namespace rmtfast::search
