// A SolverMethod as Python spells it: "auto", "direct" or "iterative".
#pragma once

#include "common.hpp"
#include "rmtfast/solver_method.hpp"

template <>
struct pybind11::detail::type_caster<rmtfast::SolverMethod> {
  PYBIND11_TYPE_CASTER(rmtfast::SolverMethod, const_name("str"));
  static constexpr const char* kNames[] = {"auto", "direct", "iterative"};

  bool load(handle source, bool) {
    for (int k = 0; k < 3 && isinstance<str>(source); ++k) {
      value = static_cast<rmtfast::SolverMethod>(k);
      if (source.equal(str(kNames[k]))) return true;
    }
    throw value_error("method must be 'auto', 'direct' or 'iterative', but is " +
                      std::string(repr(source)));
  }

  static handle cast(rmtfast::SolverMethod method, return_value_policy, handle) {
    return str(kNames[static_cast<int>(method)]).release();
  }
};
