// Dataflow as threads over blocking, bounded FIFOs. It takes the place of hls_stream.h.
//
// One lock guards everything. The program is deadlocked exactly when every living thread has found
// its condition false since the last change, so no timeout is needed.

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace threads {

const int DEADLOCK = 3, LEFT_OVER = 4;

static std::mutex lock;
static std::condition_variable wake;
static long changes, alive = 1, stuck;
static std::map<std::string, size_t> depths;  // in place of those that the pragmas give

inline void when(std::function<bool()> is_ready, std::function<void()> act) {
  std::unique_lock<std::mutex> held(lock);
  while (!is_ready()) {
    if (++stuck == alive) std::_Exit(DEADLOCK);
    const long seen = changes;
    wake.wait(held, [&] { return changes != seen; });
  }
  act();
  ++changes;
  stuck = 0;
  wake.notify_all();
}

inline void now(std::function<void()> act) {
  when([] { return true; }, act);
}

struct Region {
  void start(std::function<void()> process) {
    now([&] { ++alive, ++running; });
    started.emplace_back([this, process] {
      process();
      now([&] { --alive, --running; });
    });
  }

  ~Region() {
    when([&] { return running == 0; }, [] {});
    for (std::thread &each : started) each.join();
  }

  int running = 0;
  std::vector<std::thread> started;
};

// The turns of a ping-pong buffer. Iteration n uses bank n % banks.
struct Turns {
  void before_writing() { when([&] { return written - read < banks; }, [] {}); }
  void after_writing() { now([&] { ++written; }); }
  void before_reading() { when([&] { return read < written; }, [] {}); }
  void after_reading() { now([&] { ++read; }); }

  long banks, written = 0, read = 0;
};

}  // namespace threads

namespace hls {

template <typename T>
class stream {
 public:
  explicit stream(const char *name) : name(name) {}
  ~stream() {
    if (!words.empty()) std::_Exit(threads::LEFT_OVER);
  }

  void bound(size_t declared) {
    depth = threads::depths.count(name) ? threads::depths.at(name) : declared;
  }

  void write(const T &word) {
    threads::when([&] { return words.size() < depth; }, [&] { words.push_back(word); });
  }

  T read() {
    T word;
    threads::when([&] { return !words.empty(); }, [&] { word = words.front(), words.pop_front(); });
    return word;
  }

 private:
  std::string name;
  size_t depth = 2;
  std::deque<T> words;
};

}  // namespace hls
