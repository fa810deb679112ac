// A SoapySDR driver for watch_speed.py. It plays files in real time, at the least cost that a driver can have: one copy.
//   width=2|4    the bytes of a sample
//   usual=FILE   what it hears
//   other=FILE   what it hears instead below 2.5 GHz; with every=S, only for half a second that often
//   log=FILE     gets the monotonic time at which each of those half seconds began
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>

#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

namespace {
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using SoapySDR::Kwargs;

std::string contents(const std::string &path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
}

struct Loop : SoapySDR::Device {
    Kwargs args;
    const std::string usual = contents(args["usual"]), other = contents(args["other"]);
    const size_t width = std::stoul(args["width"]);
    const double every = args.count("every") ? std::stod(args["every"]) : 0;
    double rate = 0, tuned = 0;
    size_t played = 0;
    bool wasOther = false;
    Clock::time_point start;

    Loop(const Kwargs &given) : args(given) {}
    std::string getNativeStreamFormat(int, size_t, double &scale) const {
        return scale = width == 2 ? 128 : 32768, width == 2 ? "CS8" : "CS16";
    }
    SoapySDR::RangeList getBandwidthRange(int, size_t) const { return {{0.75 * rate, 0.75 * rate}}; }
    void setSampleRate(int, size_t, double value) { rate = value; }
    double getSampleRate(int, size_t) const { return rate; }
    void setFrequency(int, size_t, double value, const Kwargs &) { tuned = value; }
    int activateStream(SoapySDR::Stream *, int, long long, size_t) { return start = Clock::now(), 0; }
    SoapySDR::Stream *setupStream(int, const std::string &, const std::vector<size_t> &, const Kwargs &) {
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }

    int readStream(SoapySDR::Stream *, void *const *buffers, size_t count, int &, long long &, long) {
        const auto due = start + Seconds(played / rate);
        if (Clock::now() - due > Seconds(0.1)) return played = Seconds(Clock::now() - start).count() * rate, SOAPY_SDR_OVERFLOW;
        const bool isOther = !other.empty() && tuned < 2.5e9 && (!every || std::fmod(played / rate, every) > every - 0.5);
        if (isOther && !wasOther && every)
            std::ofstream(args["log"], std::ios::app) << std::to_string(Seconds(due.time_since_epoch()).count()) << '\n';
        const std::string &bytes = (wasOther = isOther) ? other : usual;
        const size_t at = played * width % bytes.size();
        count = std::min(count, (bytes.size() - at) / width), played += count;
        std::this_thread::sleep_until(start + Seconds(played / rate));
        std::memcpy(buffers[0], bytes.data() + at, count * width);
        return count;
    }
};

SoapySDR::Registry registry(
    "loop", [](const Kwargs &args) { return SoapySDR::KwargsList{args}; },
    [](const Kwargs &args) -> SoapySDR::Device * { return new Loop(args); }, SOAPY_SDR_ABI_VERSION);
}
