// Any text is refused, or gives a graph whose printed form reads back the same.
#include <cstdint>
#include <string>

#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "require.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto graph =
      mechfuse::ParseGraph({reinterpret_cast<const char*>(data), size});
  if (!graph.ok()) return 0;
  const std::string printed = ToString(*graph);
  const auto again = mechfuse::ParseGraph(printed);
  mechfuse::Require(again.ok(), "a printed graph parses",
                    printed + again.status().ToString());
  const std::string reprinted = ToString(*again);
  mechfuse::Require(reprinted == printed, "a graph prints the same again",
                    printed + reprinted);
  return 0;
}
