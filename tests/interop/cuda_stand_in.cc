// Stands in for NVIDIA's driver, runtime and CUPTI on a machine without a GPU. It is compiled against NVIDIA's headers,
// so its records have their layouts, and it is linked to under each of the three libraries' names.
//
// It keeps the habits that CUPTI 13.0 showed on an H100. Only the kinds and the callbacks that were enabled are
// delivered. A flush closes the open buffer, and unfinished work holds back its own buffer and all later ones. A forced
// flush delivers such work with zeros for times, and never again. A call gets no exit once its subscriber has gone.
//
// STAND_IN_VERSION overrides its version, and STAND_IN_HANG names a function of CUPTI that never returns.

#include <cuda.h>
#include <cupti.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#if CUDA_VERSION >= 13000
using Kernel = CUpti_ActivityKernel10;
#else
using Kernel = CUpti_ActivityKernel9;
#endif
using Copy = CUpti_ActivityMemcpy6;
using PeerCopy = CUpti_ActivityMemcpyPtoP4;
using Fill = CUpti_ActivityMemset4;
using Graph = CUpti_ActivityGraphTrace2;

namespace {

union Record {
    CUpti_Activity any;
    Kernel kernel;
    Copy copy;
    PeerCopy peer_copy;
    Fill fill;
    Graph graph;
};

// Calls `action` with the record as its own type.
template <typename Action>
auto visit(Record& record, Action action) {
    switch (record.any.kind) {
        case CUPTI_ACTIVITY_KIND_MEMCPY: return action(record.copy);
        case CUPTI_ACTIVITY_KIND_MEMCPY2: return action(record.peer_copy);
        case CUPTI_ACTIVITY_KIND_MEMSET: return action(record.fill);
        case CUPTI_ACTIVITY_KIND_GRAPH_TRACE: return action(record.graph);
        default: return action(record.kernel);
    }
}

size_t size_of(Record& record) {
    return visit(record, [](auto& typed) { return sizeof typed; });
}

struct Buffer {
    uint8_t* start;
    size_t size, used;
    uint64_t last_end;
    bool is_closed;
};

// A launch of the kernel `spin`, or of one that does nothing if it has no table.
struct Launch {
    const char* name;
    uint64_t *table, nanos, tag;
};

struct Stream {
    uint32_t id;
    uint64_t free_at;
    std::vector<Launch>* capture;
};

#define FUNCTION(name) {CUPTI_DRIVER_TRACE_CBID_##name, #name}
const std::map<uint32_t, const char*> FUNCTIONS = {
    FUNCTION(cuLaunchKernel),  FUNCTION(cuGraphLaunch),       FUNCTION(cuMemsetD8_v2),    FUNCTION(cuMemcpyHtoD_v2),
    FUNCTION(cuMemcpyDtoH_v2), FUNCTION(cuStreamSynchronize), FUNCTION(cuCtxSynchronize), FUNCTION(cuMemAlloc_v2),
    FUNCTION(cuMemcpyPeer),
};

// It is never destroyed, since the tracer's thread may still run while the process exits.
struct State {
    std::mutex mutex;
    CUpti_CallbackFunc callback = nullptr;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
    std::set<uint32_t> callbacks, kinds;
    std::deque<Buffer> buffers;
    std::deque<Stream> streams = {{7, 0, nullptr}};
    std::vector<Record> staged;
    std::set<std::string> names;
    uint32_t correlation = 0;
    size_t to_drop = 0;
    // A subscriber reads this while it is being given a buffer, under the mutex.
    std::atomic<size_t> dropped = 0;
    bool has_had_buffer = false;
}& state = *new State;

using Guard = std::lock_guard<std::mutex>;

uint64_t now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void sleep_until(uint64_t time) {
    for (uint64_t at = now(); at < time; at = now()) std::this_thread::sleep_for(std::chrono::nanoseconds(time - at));
}

void hang_if_asked(const char* function) {
    const char* asked = getenv("STAND_IN_HANG");
    while (asked && !strcmp(asked, function)) pause();
}

Stream& stream_of(CUstream stream) { return stream ? *reinterpret_cast<Stream*>(stream) : state.streams[0]; }

// The functions from here to `traced` need the mutex.

void deliver(bool is_forced) {
    while (!state.buffers.empty() && state.buffers[0].is_closed && (is_forced || state.buffers[0].last_end <= now())) {
        Buffer buffer = state.buffers[0];
        state.buffers.pop_front();
        const uint64_t time = now();
        for (size_t at = 0; at < buffer.used && buffer.last_end > time;) {
            Record& record = *reinterpret_cast<Record*>(buffer.start + at);
            visit(record, [&](auto& typed) {
                if (typed.end > time) typed.start = typed.end = 0;
            });
            at += size_of(record);
        }
        state.complete(nullptr, 0, buffer.start, buffer.size, buffer.used);
    }
}

void add(Record& record, uint32_t correlation) {
    if (!state.kinds.count(record.any.kind)) return;
    if (state.to_drop > 0) {
        state.to_drop--, state.dropped++;
        return;
    }
    const size_t size = size_of(record);
    if (!state.buffers.empty() && state.buffers.back().used + size > state.buffers.back().size) {
        state.buffers.back().is_closed = true;
        deliver(false);
    }
    if (state.buffers.empty() || state.buffers.back().is_closed) {
        Buffer buffer = {};
        size_t max_records;
        state.request(&buffer.start, &buffer.size, &max_records);
        if (!buffer.start || reinterpret_cast<uintptr_t>(buffer.start) % 8) abort();
        state.buffers.push_back(buffer);
        state.has_had_buffer = true;
    }
    Buffer& buffer = state.buffers.back();
    visit(record, [&](auto& typed) {
        typed.correlationId = correlation;
        buffer.last_end = std::max(buffer.last_end, uint64_t{typed.end});
    });
    memcpy(buffer.start + buffer.used, &record, size);
    buffer.used += size;
}

Record record_of(uint32_t kind, const char* name, uint32_t device, uint32_t stream, uint64_t start, uint64_t nanos) {
    Record record;
    memset(&record, 0, sizeof record);
    record.any.kind = CUpti_ActivityKind(kind);
    visit(record, [&](auto& typed) {
        typed.deviceId = device, typed.streamId = stream, typed.start = start, typed.end = start + nanos;
    });
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        Kernel& kernel = record.kernel;
        kernel.name = name;
        kernel.registersPerThread = 16, kernel.staticSharedMemory = 32, kernel.dynamicSharedMemory = 64;
        kernel.gridX = 2, kernel.gridY = 3, kernel.gridZ = 4, kernel.blockX = 5, kernel.blockY = 6, kernel.blockZ = 7;
    }
    return record;
}

// Puts work at the end of a stream, and returns its start.
uint64_t enqueue(Stream& stream, uint64_t nanos, uint64_t earliest = now()) {
    const uint64_t start = std::max(stream.free_at, earliest);
    stream.free_at = start + nanos;
    return start;
}

void run(const Launch& launch, Stream& stream, uint32_t correlation, uint64_t earliest, bool has_record) {
    const uint64_t start = enqueue(stream, launch.nanos, earliest);
    if (launch.table) {
        uint64_t* row = launch.table + 1 + 3 * launch.table[0]++;
        row[0] = launch.tag, row[1] = start, row[2] = start + launch.nanos;
    }
    Record record = record_of(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, launch.name, 0, stream.id, start, launch.nanos);
    if (has_record) add(record, correlation);
}

// Runs `work` under the mutex, and then waits until the time that it returns. Both lie between the two callbacks.
template <typename Work>
CUresult traced(uint32_t function, Work work) {
    CUpti_CallbackData data = {};
    std::unique_lock<std::mutex> guard(state.mutex);
    data.correlationId = ++state.correlation;
    const auto call_back = [&](CUpti_ApiCallbackSite site) {
        const CUpti_CallbackFunc callback = state.callbacks.count(function) ? state.callback : nullptr;
        guard.unlock();
        data.callbackSite = site;
        if (callback) callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, function, &data);
    };
    call_back(CUPTI_API_ENTER);
    guard.lock();
    if (const uint64_t until = work(data.correlationId)) {
        guard.unlock();
        sleep_until(until);
        guard.lock();
    }
    call_back(CUPTI_API_EXIT);
    return CUDA_SUCCESS;
}

// `direction` is 0 for a memset.
CUresult move_memory(uint32_t function, uint8_t direction, size_t bytes) {
    return traced(function, [&](uint32_t correlation) {
        Stream& stream = stream_of(nullptr);
        const uint32_t kind = direction ? CUPTI_ACTIVITY_KIND_MEMCPY : CUPTI_ACTIVITY_KIND_MEMSET;
        Record record = record_of(kind, nullptr, 0, stream.id, enqueue(stream, 9000), 9000);
        if (direction) {
            record.copy.copyKind = direction, record.copy.bytes = bytes;
        } else {
            record.fill.bytes = bytes;
        }
        add(record, correlation);
        return stream.free_at;
    });
}

}  // namespace

extern "C" {

// What tests call. Work is staged, and the next `stand_in_call` launches it.

void stand_in_stage(uint32_t kind, const char* name, uint32_t device, uint32_t stream, uint64_t start, uint64_t nanos) {
    Guard guard(state.mutex);
    state.staged.push_back(record_of(kind, state.names.insert(name).first->c_str(), device, stream, start, nanos));
}

// Stages a record that the real CUPTI of this version wrote, with its times moved by `shift`.
void stand_in_stage_raw(const uint8_t* bytes, size_t size, const char* name, uint64_t shift) {
    Guard guard(state.mutex);
    Record& record = state.staged.emplace_back();
    memcpy(&record, bytes, std::min(size, sizeof record));
    if (size != size_of(record)) abort();
    visit(record, [&](auto& typed) { typed.start += shift, typed.end += shift; });
    if (record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        record.kernel.name = state.names.insert(name).first->c_str();
    }
}

// Calls a function of the driver, which returns at `until` if that is ahead.
void stand_in_call(const char* name, uint64_t until) {
    const auto is_named = [&](auto& function) { return !strcmp(function.second, name); };
    const auto function = std::find_if(FUNCTIONS.begin(), FUNCTIONS.end(), is_named);
    if (function == FUNCTIONS.end()) abort();
    traced(function->first, [&](uint32_t correlation) {
        for (Record& record : state.staged) add(record, correlation);
        state.staged.clear();
        return until;
    });
}

void stand_in_drop_next(size_t records) {
    Guard guard(state.mutex);
    state.to_drop = records;
}

// As other code does when it asks for CUPTI's records without subscribing.
void stand_in_take_over_buffers() {
    Guard guard(state.mutex);
    state.complete = [](CUcontext, uint32_t, uint8_t*, size_t, size_t) {};
}

size_t stand_in_buffers() {
    Guard guard(state.mutex);
    return state.buffers.size();
}

// The driver and the runtime.

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { return strncpy(name, "a stand-in", size), CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

CUresult cuLibraryLoadData(CUlibrary*, const void*, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned) {
    return CUDA_SUCCESS;
}

// A kernel's handle is its name.
CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary, const char* name) {
    return *kernel = reinterpret_cast<CUkernel>(strdup(name)), CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    return *address = reinterpret_cast<CUdeviceptr>(calloc(bytes, 1)), CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
    Guard guard(state.mutex);
    state.streams.push_back({state.streams.back().id + 1, 0, nullptr});
    return *stream = reinterpret_cast<CUstream>(&state.streams.back()), CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream handle, void** arguments, void**) {
    const auto argument = [&](int index) { return arguments ? *static_cast<uint64_t*>(arguments[index]) : 0; };
    const char* name = reinterpret_cast<const char*>(kernel);
    const Launch launch = {name, reinterpret_cast<uint64_t*>(argument(0)), argument(1), argument(2)};
    return traced(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, [&](uint32_t correlation) {
        Stream& stream = stream_of(handle);
        stream.capture ? stream.capture->push_back(launch) : run(launch, stream, correlation, now(), true);
        return 0;
    });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void** arguments, size_t, cudaStream_t stream) {
    return cudaError_t(cuLaunchKernel(CUfunction(kernel), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    return stream_of(stream).capture = new std::vector<Launch>, CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    *graph = reinterpret_cast<CUgraph>(stream_of(stream).capture);
    return stream_of(stream).capture = nullptr, CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* runnable, CUgraph graph, unsigned long long) {
    return *runnable = reinterpret_cast<CUgraphExec>(graph), CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream handle) {
    return traced(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, [&](uint32_t correlation) {
        Stream& stream = stream_of(handle);
        const uint64_t start = enqueue(stream, 0);
        const bool is_whole = state.kinds.count(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
        for (const Launch& launch : *reinterpret_cast<std::vector<Launch>*>(graph)) {
            run(launch, stream, correlation, start, !is_whole);
        }
        const uint64_t nanos = stream.free_at - start;
        Record record = record_of(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, nullptr, 0, stream.id, start, nanos);
        add(record, correlation);
        return 0;
    });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t bytes) {
    memset(reinterpret_cast<void*>(to), byte, bytes);
    return move_memory(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, 0, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
    memcpy(reinterpret_cast<void*>(to), from, bytes);
    return move_memory(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
    memcpy(to, reinterpret_cast<void*>(from), bytes);
    return move_memory(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, bytes);
}

CUresult cuStreamSynchronize(CUstream stream) {
    return traced(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, [&](uint32_t) { return stream_of(stream).free_at; });
}

CUresult cuCtxSynchronize() {
    return traced(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, [](uint32_t) {
        uint64_t last = 0;
        for (const Stream& stream : state.streams) last = std::max(last, stream.free_at);
        return last;
    });
}

// CUPTI.

CUptiResult cuptiGetVersion(uint32_t* version) {
    const char* asked = getenv("STAND_IN_VERSION");
    return *version = asked ? atoi(asked) : CUPTI_API_VERSION, CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) { return *time = now(), CUPTI_SUCCESS; }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
    Guard guard(state.mutex);
    if (state.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return state.callback = callback, CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
    Guard guard(state.mutex);
    state.callbacks.clear();
    return state.callback = nullptr, CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !FUNCTIONS.count(id)) return CUPTI_ERROR_INVALID_PARAMETER;
    return *name = FUNCTIONS.at(id), CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t is_on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, uint32_t id) {
    Guard guard(state.mutex);
    if (is_on && domain == CUPTI_CB_DOMAIN_DRIVER_API) state.callbacks.insert(id);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    Guard guard(state.mutex);
    return state.request = request, state.complete = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    hang_if_asked(__func__);
    Guard guard(state.mutex);
    // This kind has kernels run one at a time.
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL) abort();
    return state.kinds.insert(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    Guard guard(state.mutex);
    return state.kinds.erase(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    hang_if_asked(__func__);
    Guard guard(state.mutex);
    // The real one can deadlock.
    if (!state.has_had_buffer) abort();
    if (!state.buffers.empty()) state.buffers.back().is_closed = true;
    deliver(flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes, CUpti_Activity** record) {
    uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + size_of(*reinterpret_cast<Record*>(*record)) : buffer;
    if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
    return *dropped = state.dropped.exchange(0), CUPTI_SUCCESS;
}

}  // extern "C"
