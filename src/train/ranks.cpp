#include "train/ranks.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "core/errors.h"

namespace tvla {
namespace {

// Long enough for the first rank to write a full-size checkpoint to a slow disk while the others wait.
constexpr std::chrono::minutes kPatience(30);

// Left to itself the store listens on every interface, which ranks of one machine have no use for.
int loopback_socket(int port) {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      ::bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    fail("cannot listen on port {}: {}; set MASTER_PORT to a free one", port, std::generic_category().message(errno));
  }
  return socket;
}

c10::intrusive_ptr<c10d::Backend> connect(const Launch& launch, at::Device device) {
  const bool loopback = launch.address == "localhost" || launch.address == "127.0.0.1";
  c10d::TCPStoreOptions meeting{.port = static_cast<std::uint16_t>(launch.port),
                                .isServer = launch.rank == 0 && !launch.launcher_has_store,
                                .timeout = kPatience};
  if (meeting.isServer && loopback) meeting.masterListenFd = loopback_socket(launch.port);
  const auto store = c10::make_intrusive<c10d::PrefixStore>(
      fmt::format("tvla/{}", launch.attempt), c10::make_intrusive<c10d::TCPStore>(launch.address, meeting));
  if (device.is_cuda()) {
#ifdef USE_C10D_NCCL
    const auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = kPatience;
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, launch.rank, launch.size, options);
#else
    reject("this LibTorch was built without NCCL, so it can train on one GPU only");
#endif
  }
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = loopback ? Gloo::Options::create(kPatience) : Gloo::Options::create_default(kPatience);
  if (loopback) options->devices.push_back(Gloo::createDeviceForHostname("127.0.0.1"));
  return c10::make_intrusive<Gloo>(store, launch.rank, launch.size, options);
}

template <typename Exchange>
auto in_contact(const Launch& launch, const Exchange& exchange) {
  try {
    return exchange();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    fail("rank {} of {} lost contact with the others; start the job again to resume from its last checkpoint. {}",
         launch.rank, launch.size, cause.substr(0, cause.find('\n')));
  }
}

}  // namespace

struct Ranks::Connection {
  c10::intrusive_ptr<c10d::Backend> backend;
};

Ranks::Ranks(const Launch& launch, at::Device device) : launch_(launch), device_(device) {
  if (size() == 1) return;
  std::signal(SIGPIPE, SIG_IGN);  // or writing to a lost rank would end this one without a word
  connection_ = std::make_shared<Connection>(Connection{in_contact(launch, [&] { return connect(launch, device); })});
}

std::function<void()> Ranks::start_sum(const Tensor& tensor, std::optional<int> owner) const {
  if (size() == 1) return [] {};
  Tensors tensors{tensor};
  c10d::Backend& backend = *connection_->backend;
  const auto work = in_contact(
      launch_, [&] { return owner ? backend.reduce(tensors, {.rootRank = *owner}) : backend.allreduce(tensors); });
  return [this, work] { in_contact(launch_, [&] { work->wait(); }); };
}

Tensor Ranks::sum(const Tensor& numbers) const {
  if (size() == 1) return numbers.cpu();
  const Tensor total = numbers.to(device_, numbers.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
  start_sum(total)();
  return total.cpu();
}

void Ranks::broadcast(const Tensor& tensor, int from) const {
  if (size() == 1 || tensor.numel() == 0) return;
  Tensors tensors{tensor};
  in_contact(launch_, [&] { connection_->backend->broadcast(tensors, {.rootRank = from})->wait(); });
}

std::string Ranks::share(const std::string& text) const {
  const auto length = sum(at::scalar_tensor(leads() ? std::ssize(text) : 0, at::kLong).view(1)).item<std::int64_t>();
  Tensor bytes = at::zeros(length, at::kByte);
  if (leads()) std::ranges::copy(text, static_cast<char*>(bytes.data_ptr()));
  bytes = bytes.to(device_);
  broadcast(bytes, 0);
  bytes = bytes.cpu();
  return {static_cast<const char*>(bytes.data_ptr()), static_cast<std::size_t>(length)};
}

}  // namespace tvla
