// The virtual chamber's end of the serial line: a pseudo-terminal, or a loopback socket.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <string>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <winsock2.h>
#include <ws2tcpip.h>
using Handle = SOCKET;
#else
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>
using Handle = int;
#endif

class Port {
 public:
  virtual ~Port() = default;
  // The name for the host to open, or nothing on failure.
  virtual std::string open() = 0;
  virtual size_t receive(char* bytes, size_t capacity) = 0;
  virtual size_t send(const char* bytes, size_t size) = 0;
  virtual void wait(uint32_t wait_us, bool has_output) = 0;
  bool connected() const { return connected_; }

 protected:
  static constexpr uint32_t kLongestWaitUs = 50'000;  // So that a request to quit is seen.

  static void wait_on(Handle handle, uint32_t wait_us, bool readable, bool writable) {
    fd_set in, out;
    FD_ZERO(&in);
    FD_ZERO(&out);
    if (readable) FD_SET(handle, &in);
    if (writable) FD_SET(handle, &out);
    timeval timeout{0, static_cast<int>(wait_us < kLongestWaitUs ? wait_us : kLongestWaitUs)};
    select(static_cast<int>(handle) + 1, &in, &out, nullptr, &timeout);
  }

  template <typename Result>
  static size_t moved(Result result) {
    return result > 0 ? static_cast<size_t>(result) : 0;
  }

  bool connected_ = false;
};

class Loopback final : public Port {
 public:
  std::string open() override {
#ifdef _WIN32
    WSADATA unused;
    WSAStartup(MAKEWORD(2, 2), &unused);
#endif
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    listener_ = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener_, generic, size) || listen(listener_, 1)) return "";
    getsockname(listener_, generic, &size);
    never_block(listener_);
    return "socket://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  size_t receive(char* bytes, size_t capacity) override {
    if (!connected_) {
      client_ = accept(listener_, nullptr, nullptr);
      if (client_ == static_cast<Handle>(-1)) return 0;
      connected_ = true;
      never_block(client_);
      const int on = 1;
      setsockopt(client_, IPPROTO_TCP, TCP_NODELAY, reinterpret_cast<const char*>(&on), sizeof on);
    }
    const auto size = recv(client_, bytes, static_cast<Size>(capacity), 0);
    if (size == 0 || (size < 0 && !would_block())) {
      close_socket(client_);
      connected_ = false;
    }
    return moved(size);
  }

  size_t send(const char* bytes, size_t size) override {
    return connected_ ? moved(::send(client_, bytes, static_cast<Size>(size), 0)) : size;
  }

  void wait(uint32_t wait_us, bool has_output) override {
    wait_on(connected_ ? client_ : listener_, wait_us, true, has_output);
  }

 private:
#ifdef _WIN32
  using Size = int;
  static bool would_block() { return WSAGetLastError() == WSAEWOULDBLOCK; }
  static void close_socket(Handle handle) { closesocket(handle); }
  static void never_block(Handle handle) {
    u_long on = 1;
    ioctlsocket(handle, static_cast<long>(FIONBIO), &on);
  }
#else
  using Size = size_t;
  static bool would_block() { return errno == EAGAIN; }
  static void close_socket(Handle handle) { close(handle); }
  static void never_block(Handle handle) { fcntl(handle, F_SETFL, O_NONBLOCK); }
#endif

  Handle listener_{}, client_{};
};

#ifdef _WIN32
using DefaultPort = Loopback;
#else
class PseudoTerminal final : public Port {
 public:
  std::string open() override {
    master_ = posix_openpt(O_RDWR | O_NOCTTY);
    if (master_ < 0 || grantpt(master_) || unlockpt(master_)) return "";
    const std::string name = ptsname(master_);
    // Raw, or the terminal would echo the chamber's lines back to it.
    const int slave = ::open(name.c_str(), O_RDWR | O_NOCTTY);
    termios settings;
    if (tcgetattr(slave, &settings)) return "";
    cfmakeraw(&settings);
    tcsetattr(slave, TCSANOW, &settings);
    close(slave);
    fcntl(master_, F_SETFL, O_NONBLOCK);
    return name;
  }

  size_t receive(char* bytes, size_t capacity) override {
    const auto size = read(master_, bytes, capacity);
    connected_ = size > 0 || (size < 0 && errno == EAGAIN);
    return moved(size);
  }

  size_t send(const char* bytes, size_t size) override {
    return connected_ ? moved(write(master_, bytes, size)) : size;
  }

  // With no host the terminal is always "readable", so it can only be looked at now and then.
  void wait(uint32_t wait_us, bool has_output) override {
    wait_on(master_, connected_ || wait_us < 2000 ? wait_us : 2000, connected_, has_output);
  }

 private:
  int master_ = -1;
};
using DefaultPort = PseudoTerminal;
#endif
