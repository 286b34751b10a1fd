/* An optimised C++ program leaks through a cycle of shared pointers and an unbounded map. All of
 * its own functions are inlined into the thread's entry.
 *
 * Build: g++ -O2 -g -pthread inlined_templates.cpp -o inlined_templates
 * Run:   waketop --collect heap -- ./inlined_templates
 *
 * Right answer: the headline and the first stack name open_session, and the second remember, each
 * with its line in this file. heaptrack gives those.
 */
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Session {
    std::vector<char> buffer;
    std::shared_ptr<Session> self;
};

static std::map<std::string, std::string> cache;

static void open_session()
{
    auto session = std::make_shared<Session>();
    session->buffer.resize(4096);
    session->self = session;
}

static void remember(int number)
{
    cache.emplace("key-with-a-long-prefix-" + std::to_string(number), std::string(1000, 'x'));
}

int main()
{
    std::thread([] {
        for (int i = 0; i < 2000; i++) {
            open_session();
            remember(i);
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
    }).join();
}
