// A real Arm NN program: a, b -> add -> relu -> (no name) -> out, on the reference backend.
//
// usage: armnn-program INFERENCES on|off [CAPTURE_FILE]
//
// It prints a line when its network is loaded and when its inferences are done, and after each
// it waits for a line on standard input. `on` or `off` is the option m_TimelineEnabled. With a
// capture file it uses no socket.

#include <armnn/ArmNN.hpp>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr unsigned kWidth = 4096;

armnn::INetworkPtr BuildNetwork(const armnn::TensorInfo& shape) {
  armnn::INetworkPtr network = armnn::INetwork::Create();
  auto connect = [&](armnn::IConnectableLayer* from, armnn::IConnectableLayer* to, unsigned slot) {
    from->GetOutputSlot(0).SetTensorInfo(shape);
    from->GetOutputSlot(0).Connect(to->GetInputSlot(slot));
    return to;
  };
  armnn::ActivationDescriptor relu, square;
  relu.m_Function = armnn::ActivationFunction::ReLu;
  square.m_Function = armnn::ActivationFunction::Square;

  armnn::IConnectableLayer* last = network->AddAdditionLayer("add");
  connect(network->AddInputLayer(0, "a"), last, 0);
  connect(network->AddInputLayer(1, "b"), last, 1);
  last = connect(last, network->AddActivationLayer(relu, "relu"), 0);
  last = connect(last, network->AddActivationLayer(square), 0);
  connect(last, network->AddOutputLayer(0, "out"), 0);
  return network;
}

void ReportAndWait(const char* stage) {
  std::cout << stage << std::endl;
  std::string line;
  std::getline(std::cin, line);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: armnn-program INFERENCES on|off [CAPTURE_FILE]\n";
    return 2;
  }
  armnn::IRuntime::CreationOptions options;
  options.m_ProfilingOptions.m_EnableProfiling = true;
  options.m_ProfilingOptions.m_TimelineEnabled = std::string(argv[2]) == "on";
  if (argc > 3) {
    options.m_ProfilingOptions.m_FileOnly = true;
    options.m_ProfilingOptions.m_OutgoingCaptureFile = argv[3];
  }
  armnn::IRuntimePtr runtime = armnn::IRuntime::Create(options);

  const armnn::TensorInfo shape({1, kWidth}, armnn::DataType::Float32);
  armnn::NetworkId id = 0;
  auto optimized = armnn::Optimize(*BuildNetwork(shape), {armnn::Compute::CpuRef}, runtime->GetDeviceSpec());
  if (runtime->LoadNetwork(id, std::move(optimized)) != armnn::Status::Success) return 1;
  ReportAndWait("loaded");

  std::vector<float> input(kWidth, 1.5f), output(kWidth);
  const armnn::InputTensors inputs{{0, armnn::ConstTensor(shape, input.data())},
                                   {1, armnn::ConstTensor(shape, input.data())}};
  const armnn::OutputTensors outputs{{0, armnn::Tensor(shape, output.data())}};
  for (int left = std::stoi(argv[1]); left > 0; --left) {
    if (runtime->EnqueueWorkload(id, inputs, outputs) != armnn::Status::Success || output[0] != 9.0f) return 1;
    // Arm NN has 15 packet buffers, and throws if inferences fill them faster than its thread sends them.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  ReportAndWait("done");
  return 0;
}
