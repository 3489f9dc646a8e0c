// TensorFlow's side of the benchmark. Like each Rust case, it runs one case in
// a fresh process and prints its measurements as a JSON object.
//
// Usage: contender CASE SPANS SCRATCH_FOLDER

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "tsl/profiler/lib/profiler_session.h"
#include "tsl/profiler/lib/scoped_annotation.h"
#include "tsl/profiler/lib/traceme.h"
#include "tsl/profiler/lib/traceme_encode.h"
#include "tsl/profiler/protobuf/xplane.pb.h"
#include "xla/tsl/profiler/backends/cpu/annotation_stack.h"
#include "xla/tsl/profiler/rpc/client/save_profile.h"

namespace {

using Clock = std::chrono::steady_clock;
namespace profiler = tsl::profiler;

void Require(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "TensorFlow contender: expected %s\n", what);
    std::exit(1);
  }
}

// Hides a value from the optimiser, as Rust's `black_box` does.
template <typename T>
T Opaque(T value) {
  asm volatile("" : "+m"(value) : : "memory");
  return value;
}

double NanosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

template <typename Body>
double NanosEach(int64_t count, Body body) {
  const auto start = Clock::now();
  for (int64_t index = 0; index < count; ++index) body(Opaque(index));
  return NanosSince(start) / count;
}

int64_t CountSpans(const tensorflow::profiler::XSpace& space, int stats_each) {
  int64_t count = 0;
  for (const auto& plane : space.planes())
    for (const auto& line : plane.lines())
      for (const auto& event : line.events())
        count += plane.event_metadata().at(event.metadata_id()).name() == "matmul" &&
                 event.stats_size() == stats_each;
  return count;
}

template <typename Span>
void Capture(int64_t spans, int stats_each, const std::string& folder, Span span) {
  auto session = tsl::ProfilerSession::Create(tsl::ProfilerSession::DefaultOptions());
  Require(session->Status().ok(), "the session to start");
  const double each = NanosEach(spans, span);

  const auto stopping = Clock::now();
  tensorflow::profiler::XSpace space;
  Require(session->CollectData(&space).ok(), "the session to stop");
  Require(profiler::SaveXSpace(folder, "run", "host", space).ok(), "the profile to be saved");
  const double stop_and_save = NanosSince(stopping) / 1e6;

  Require(CountSpans(space, stats_each) == spans, "every span in the output");
  std::printf("{\"ns\": %f, \"stop and save ms\": %f}\n", each, stop_and_save);
}

void Annotate(int64_t count) {
  profiler::AnnotationStack::Enable(true);
  profiler::ScopedAnnotation outer("encoder");
  const double each = NanosEach(count, [](int64_t) { profiler::ScopedAnnotation inner("matmul"); });
  profiler::ScopedAnnotation inner("matmul");
  Require(profiler::AnnotationStack::Get() == "encoder::matmul", "both names on the stack");
  std::printf("{\"ns\": %f}\n", each);
}

}  // namespace

int main(int count, char** arguments) {
  Require(count == 4, "CASE SPANS SCRATCH_FOLDER");
  const std::string name = arguments[1], folder = arguments[3];
  const int64_t spans = std::atoll(arguments[2]);
  if (name == "plain") {
    Capture(spans, 0, folder, [](int64_t) { profiler::TraceMe span("matmul"); });
  } else if (name == "arguments") {
    const absl::string_view text = Opaque(absl::string_view("encoder.layer.3"));
    Capture(spans, 3, folder, [text](int64_t index) {
      // The empty last argument turns off the source location, a fourth value.
      profiler::TraceMe span([&] {
        return profiler::TraceMeEncode("matmul", {{"m", index}, {"n", 512}, {"path", text}}, "");
      });
    });
  } else {
    Require(name == "annotation", "a known case");
    Annotate(spans);
  }
}
