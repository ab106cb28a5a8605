// Strings that cross into Python or out of it. File names and source lines need
// not be UTF-8, so stray bytes travel as Python's surrogate escapes. What is
// only shown, such as a message or a unit, has them as \xb5 instead.
#ifndef MECHFUSE_PYTHON_BINDINGS_TEXT_H_
#define MECHFUSE_PYTHON_BINDINGS_TEXT_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "pybind11/pybind11.h"
#include "pybind11/stl.h"

namespace mechfuse::python {

struct Text : std::string {
  Text() = default;
  explicit Text(absl::string_view text)
      : std::string(text.data(), text.size()) {}
};

inline std::vector<std::string> Strings(const std::vector<Text>& texts) {
  return {texts.begin(), texts.end()};
}

template <typename Value, typename Mapped>
std::map<std::string, Value> ByName(const std::map<Text, Mapped>& map) {
  return {map.begin(), map.end()};
}

}  // namespace mechfuse::python

// NOLINTBEGIN(readability-identifier-naming): pybind11 fixes these names.
template <>
struct pybind11::detail::type_caster<mechfuse::python::Text> {
  PYBIND11_TYPE_CASTER(mechfuse::python::Text, const_name("str"));

  bool load(handle source, bool /*convert*/) {
    if (!PyUnicode_Check(source.ptr())) return false;
    const auto encoded = reinterpret_steal<bytes>(
        PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded) throw error_already_set();
    value.assign(std::string(encoded));
    return true;
  }

  static handle cast(const mechfuse::python::Text& text,
                     return_value_policy /*policy*/, handle /*parent*/) {
    return PyUnicode_DecodeUTF8(
        text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  }
};
// NOLINTEND(readability-identifier-naming)

#endif  // MECHFUSE_PYTHON_BINDINGS_TEXT_H_
