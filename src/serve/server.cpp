#include "serve/server.h"

#include <netinet/tcp.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancel_after.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>

#include <future>

#include "core/errors.h"
#include "core/image.h"
#include "core/log.h"
#include "serve/admission.h"
#include "serve/session.h"

namespace tvla {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using namespace asio::experimental::awaitable_operators;
using asio::awaitable;
using asio::ip::tcp;

using Stream = beast::websocket::stream<tcp::socket, false>;
using Inbox = asio::experimental::channel<void(beast::error_code, beast::flat_buffer)>;

constexpr int kWaitingMessages = 2;  // of one client; beyond that, its socket is not read
constexpr int kSpareSockets = 64;    // for health checks and handshakes
constexpr auto kHandshakeTime = 10s;
constexpr auto kGoodbyeTime = 1s;

/// Counts itself while it lives.
class Ticket {
 public:
  explicit Ticket(int& count) : count_(++count) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { --count_; }

 private:
  int& count_;
};

void warm_up(Agent& agent, const ServerSettings& settings) {
  const PolicyInfo& info = agent.info();
  for (const auto& [camera, key] : settings.cameras) {
    if (std::ranges::count(info.cameras, camera, &CameraInfo::name) > 0) continue;
    reject("`serve.cameras` names `{}`, but the policy's cameras are {}", camera,
           fmt::join(info.cameras | std::views::transform(&CameraInfo::name), ", "));
  }
  const Image blank(224, 224);
  Observation observation{.state = std::vector<double>(info.state.size())};
  for (const CameraInfo& camera : info.cameras) observation.images.push_back({camera.name, blank.view()});
  // A tokenizer that was trained on a few instructions knows few letters.
  agent.reset(settings.default_prompt.value_or("a"), 0);
  agent.act(observation, {});
}

// A client that is busy for minutes answers no pings, so it is the kernel that looks for vanished ones.
void tune(tcp::socket& socket) {
  socket.set_option(tcp::no_delay(true));
  socket.set_option(asio::socket_base::keep_alive(true));
  for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, 30}, {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}}) {
    ::setsockopt(socket.native_handle(), IPPROTO_TCP, option, &value, sizeof value);
  }
}

awaitable<void> sleep_for(std::chrono::milliseconds time) {
  asio::steady_timer timer(co_await asio::this_coro::executor, time);
  co_await timer.async_wait();
}

// Beast answers pings only while a read is pending, so reading goes on during a call.
awaitable<void> read_messages(Stream& stream, Inbox& inbox) {
  for (;;) {
    beast::flat_buffer message;
    const auto [error, size] = co_await stream.async_read(message, asio::as_tuple);
    if (error == beast::websocket::error::message_too_big) {
      logger().warn("a client sent more than `serve.max_message_mb` allows, and was disconnected");
    }
    if (error) throw boost::system::system_error(error);
    co_await inbox.async_send({}, std::move(message));
  }
}

}  // namespace

class Server::Impl {
 public:
  Impl(ServerSettings settings, AgentFactory make_agent)
      : settings_(std::move(settings)), make_agent_(std::move(make_agent)), workers_(settings_.max_connections) {
    settings_.check_address();
    warm_up(*make_agent_(), settings_);
    try {
      acceptor_ = tcp::acceptor(context_, tcp::endpoint(asio::ip::make_address(settings_.host), settings_.port));
    } catch (const boost::system::system_error& error) {
      reject("cannot listen on {} port {}: {}", settings_.host, settings_.port, error.code().message());
    }
    settings_.port = acceptor_.local_endpoint().port();
    asio::co_spawn(context_, accept_connections(), asio::detached);
    network_ = std::async(std::launch::async, [this] { context_.run(); });
  }

  ~Impl() {  // NOLINT(bugprone-exception-escape): only if memory has run out
    asio::post(context_, [this] {
      acceptor_.close();
      running_.expires_after(0s);
    });
    network_.wait_for(kGoodbyeTime);
    context_.stop();
    network_.wait();
    workers_.join();
  }

  int port() const { return settings_.port; }

 private:
  awaitable<void> accept_connections() {
    while (acceptor_.is_open()) {
      auto [error, socket] = co_await acceptor_.async_accept(asio::as_tuple);
      if (error) {
        if (acceptor_.is_open()) co_await sleep_for(100ms);  // such as out of descriptors
      } else if (sockets_ < settings_.max_connections + kSpareSockets) {
        asio::co_spawn(context_, serve(Stream(std::move(socket))), asio::detached);  // an error ends it, and only it
      }
    }
  }

  awaitable<void> serve(Stream stream) {
    const Ticket socket_ticket(sockets_);
    tune(stream.next_layer());
    beast::flat_buffer buffer;
    beast::http::request<beast::http::empty_body> request;
    co_await beast::http::async_read(stream.next_layer(), buffer, request, asio::cancel_after(kHandshakeTime));
    const Knock knock{request.target(), request[beast::http::field::authorization], request[beast::http::field::origin],
                      beast::websocket::is_upgrade(request)};
    if (const std::optional<HttpAnswer> answer = screen(knock, settings_, connections_)) {
      const std::string response =
          fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}", answer->status,
                      std::string_view(obsolete_reason(beast::http::int_to_status(answer->status))),
                      answer->body.size(), answer->body);
      co_await asio::async_write(stream.next_layer(), asio::buffer(response));
      co_return;
    }
    const Ticket connection_ticket(connections_);
    stream.read_message_max(static_cast<std::size_t>(settings_.max_message_mb) << 20);
    stream.auto_fragment(false);
    co_await stream.async_accept(request);
    co_await converse(stream);
  }

  awaitable<void> converse(Stream& stream) {
    std::optional<Session> session;
    Inbox inbox(context_, kWaitingMessages);
    try {
      co_await on_worker([&] { session.emplace(make_agent_(), settings_); });
      co_await (read_messages(stream, inbox) && answer_messages(stream, inbox, *session) && leave_on_stop(stream));
    } catch (const boost::system::system_error& error) {
      logger().info("a client left: {}", error.code().message());
    } catch (const asio::multiple_exceptions&) {
      logger().info("a client left");
    } catch (const std::exception& error) {
      logger().error("a connection failed: {}", error.what());
    }
    beast::close_socket(stream.next_layer());
    co_await on_worker([&] { session.reset(); });  // the agent may wait for its background work
  }

  awaitable<void> answer_messages(Stream& stream, Inbox& inbox, Session& session) {
    for (std::optional<Reply> reply = Reply{session.greeting()};;) {
      if (reply) {
        stream.text(reply->is_text);
        co_await stream.async_write(asio::buffer(reply->bytes));
      }
      const beast::flat_buffer message = co_await inbox.async_receive();
      co_await on_worker(
          [&] { reply = session.answer({static_cast<const char*>(message.data().data()), message.size()}); });
    }
  }

  awaitable<void> leave_on_stop(Stream& stream) {
    co_await running_.async_wait(asio::as_tuple);
    if (!acceptor_.is_open()) co_await stream.async_close(beast::websocket::close_code::going_away);
  }

  /// `work` uses the caller's variables, so it is waited for even if the connection is lost meanwhile.
  awaitable<void> on_worker(std::function<void()> work) {
    const auto run = [](std::function<void()>& job) -> awaitable<void> { co_return job(); };
    co_await asio::co_spawn(workers_, run(work),
                            asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable));
  }

  ServerSettings settings_;
  AgentFactory make_agent_;
  int sockets_ = 0;  // these two belong to the network thread
  int connections_ = 0;
  asio::thread_pool workers_;  // a connection uses one at a time, so none waits for another
  asio::io_context context_{1};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer running_{context_, asio::steady_timer::time_point::max()};
  std::future<void> network_;
};

Server::Server(ServerSettings settings, AgentFactory make_agent)
    : impl_(std::make_unique<Impl>(std::move(settings), std::move(make_agent))) {}
Server::~Server() = default;

int Server::port() const { return impl_->port(); }

}  // namespace tvla
