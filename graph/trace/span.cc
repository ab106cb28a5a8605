#include "mechfuse/graph/trace/span.h"

#include <utility>

#include "mechfuse/graph/trace/recorder.h"

namespace mechfuse::trace {

bool IsOn() { return TheRecorder().is_on(); }

Kind::Kind(std::string category, std::string name,
           std::vector<std::string> members, std::string detail)
    : is_on_(&TheRecorder().is_on()) {
  const auto& [identity, index] =
      TheRecorder().Register({std::move(category), std::move(name),
                              std::move(members), std::move(detail)});
  name_ = &identity.name;
  index_ = index;
}

void Scope::Begin() { begin_ = Ticks(); }

void Scope::End() const {
  TheRecorder().Add({begin_, Ticks(), amount_, kind_, Place::kHere, 0});
}

Span::Span(const Kind& kind, int64_t amount)
    : kind_(kind.index()), amount_(amount) {
  if (!kind.is_on()) return;
  thread_ = TheRecorder().ThisThread();
  begin_ = Ticks();
}

Span::Span(Span&& other) noexcept
    : kind_(other.kind_),
      amount_(other.amount_),
      thread_(other.thread_),
      begin_(std::exchange(other.begin_, 0)) {}

Span& Span::operator=(Span&& other) noexcept {
  if (this == &other) return *this;
  End();
  kind_ = other.kind_;
  amount_ = other.amount_;
  thread_ = other.thread_;
  begin_ = std::exchange(other.begin_, 0);
  return *this;
}

void Span::End() {
  if (begin_ == 0) return;
  TheRecorder().Add({std::exchange(begin_, 0), Ticks(), amount_, kind_,
                     Place::kFromThread, static_cast<uint16_t>(thread_)});
}

}  // namespace mechfuse::trace
