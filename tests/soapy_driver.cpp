// A SoapySDR driver for tests. Under each real driver's name it behaves as that driver's source says: its buffers, its
// link, its full scale, and its way of refusing a tuning or of losing samples. As `skytest` it is a plain radio.
//   noise=FILE    8-bit samples that it hears everywhere, over and over, in real time
//   sky=FOLDER    what it hears instead at a tuning, in a file named by the centre in kHz
//   marks=1       instead, I is the centre in whole MHz plus the channel, and Q counts the samples, both modulo 127
//   highest=HZ    where its tuning really ends
//   buffer=S      how much `skytest` holds
//   gps=FILE      a USRP has a GPS receiver, which is locked while that exists
//   says=TEXT     what it logs before it fails to open
//   log=FILE      gets a line for each setting and each loss
//   fault=FILE    while that exists, its word applies: unplugged, stalled, hung, zeros, clipping or loud;
//                 or once: overflow (the reader is kept waiting), datagram or crash
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Logger.hpp>
#include <SoapySDR/Registry.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <deque>
#include <fstream>
#include <map>
#include <thread>

namespace {
using Names = std::vector<std::string>;
using SoapySDR::Kwargs;

template <class Clock> double seconds() { return std::chrono::duration<double>(Clock::now().time_since_epoch()).count(); }
double now() { return seconds<std::chrono::steady_clock>(); }
void pause(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

enum Refusal { THROWS, LOGS, IGNORES, CLIPS };

struct Model {
    int fullScale;
    size_t channels;
    double highestRate, link, claimedHz, highestHz;
    Refusal refusal;
    bool reportsLoss;
    int ticksASample;  // 0 without timestamps
    Names ports;       // it starts on the first
};

const std::map<std::string, Model> MODELS = {
    {"skytest", {128, 1, 61.44e6, 1e12, 0, 6e9, THROWS, true, 0, {}}},
    {"hackrf", {128, 1, 20e6, 1e12, 7.25e9, 7.25e9, LOGS, true, 0, {"TX/RX"}}},
    {"uhd", {32768, 2, 61.44e6, 1e12, 6e9, 6e9, CLIPS, true, 1, {"RX2", "TX/RX"}}},
    {"bladerf", {2048, 2, 61.44e6, 1e12, 6e9, 6e9, THROWS, true, 1, {"RX"}}},
    {"plutosdr", {2048, 1, 61.44e6, 6.5e6, 6e9, 3.8e9, IGNORES, false, 0, {"A_BALANCED"}}},
    {"lime", {32767, 2, 65e6, 1e12, 3.8e9, 3.8e9, THROWS, false, 1, {"LNAL", "LNAH", "LNAW"}}},
    {"rtlsdr", {128, 1, 3.2e6, 1e12, 1.766e9, 1.766e9, THROWS, true, 2, {"RX"}}},
};
bool wasUnplugged = false;  // a Pluto's driver keeps its first search for the life of the process

class Radio : public SoapySDR::Device {
    mutable Kwargs args;
    const std::string name;
    Model model;
    std::map<long, std::vector<signed char>> sky;
    std::deque<std::pair<double, double>> tunings{{0, 0}};  // from when, and where
    std::deque<std::pair<long, long>> holes;                // the first sample lost, and the next one kept
    long position = 0, taken = 0, held = 0, bufferLength = 0, capacity = 0, sentUntil = 0;
    size_t channels = 1;
    double rate = 1e6, filter = 0, asked = 0, gain = 0, began = 0, looked = 0;
    double epoch = now(), nextEpoch = epoch, epochChanges = 0;  // when its hardware time was 0
    const double unixOffset = seconds<std::chrono::system_clock>() - now();
    std::string trouble, port, timeSource;
    std::map<unsigned, unsigned> registers{{0x20, 0xFFFD}, {0x1100, 0x3409}, {0x2100, 0x3409}};

    double number(const char *key, double usual) const { return args.count(key) ? std::stod(args[key]) : usual; }
    void log(const std::string &what, double value) const {
        if (args.count("log")) std::ofstream(args["log"], std::ios::app) << what << ' ' << std::to_string(value) << '\n';
    }
    static std::vector<signed char> load(const std::string &path) {
        std::ifstream file(path, std::ios::binary | std::ios::ate);
        std::vector<signed char> bytes(file ? size_t(file.tellg()) : 0);
        file.seekg(0).read(reinterpret_cast<char *>(bytes.data()), bytes.size());
        return bytes;
    }
    void look() {
        trouble.clear();
        std::ifstream(args["fault"]) >> trouble;
        wasUnplugged |= trouble == "unplugged" && name == "plutosdr";
        looked = now();
    }
    bool once(const char *word) { return trouble == word && (std::remove(args["fault"].c_str()), trouble.clear(), true); }
    double lastPulse() const { return std::floor(now() + unixOffset) - unixOffset; }
    double epochAt(double time) const { return time > epochChanges - 1e-4 ? nextEpoch : epoch; }
    unsigned key(unsigned address) const { return address < 0x100 ? address : address | (registers.at(0x20) & 3) << 12; }

    // The hardware fills its buffers whether or not they are read. When all are full, new samples are lost.
    void advance() {
        for (; taken + bufferLength <= (now() - began) * rate; taken += bufferLength) {
            if (held + bufferLength <= capacity) held += bufferLength;
            else if (!holes.empty() && holes.back().second == taken) holes.back().second += bufferLength;
            else holes.emplace_back(taken, taken + bufferLength);
        }
    }
    template <class Value> void fill(Value *out, long count, size_t channel) {
        const double hz = tunings.front().second, scale = model.fullScale / 128.0;
        if (args.count("marks")) {
            for (long n = 0; n < count; n++) *out++ = (long(hz / 1e6) + channel) % 127, *out++ = (position + n) % 127;
            return;
        }
        const long khz = port == "LNAL" ? 0 : std::lround(hz / 1e3);  // that port is deaf at 2.4 GHz
        if (!sky.count(khz)) sky[khz] = load(args["sky"] + "/" + std::to_string(khz));
        const auto &bytes = sky[khz].empty() ? sky[0] : sky[khz];
        const double boost = trouble == "zeros" ? 0 : trouble == "clipping" ? 200 : trouble == "loud" ? std::pow(10, gain / 20) : 1;
        const int factor = std::lround(scale * boost), highest = std::min(model.fullScale - 1, 32767);
        for (size_t left = 2 * count, at = 2 * position % bytes.size(); left; at = 0) {
            const size_t run = std::min(left, bytes.size() - at);
            const signed char *in = bytes.data() + at;
            for (size_t n = 0; n < run; n++) out[n] = std::clamp(in[n] * factor, -highest - 1, highest);
            out += run, left -= run;
        }
    }

public:
    Radio(const Kwargs &given)
        : args(given), name(args[args["driver"] == "remote" ? "remote:driver" : "driver"]), model(MODELS.at(name)) {
        look();
        if (args.count("says")) SoapySDR::log(SOAPY_SDR_WARNING, args["says"]);
        sky[0] = load(args["noise"]);
        if (trouble == "unplugged" || wasUnplugged || args.count("says") || (sky[0].empty() && !args.count("marks")))
            throw std::runtime_error("no such device");
        model.highestHz = number("highest", model.highestHz);
        if (!model.ports.empty()) port = model.ports[0];
        log("open", 0);
    }
    ~Radio() {
        if (name == "lime") log("transmitters", (registers[0x1100] & 7) != 6 || (registers[0x2100] & 7) != 6);
        log("close", 0);
    }

    size_t getNumChannels(int) const { return model.channels; }
    std::string getNativeStreamFormat(int, size_t, double &scale) const {
        return (scale = model.fullScale) == 128 ? "CS8" : "CS16";
    }
    SoapySDR::RangeList getSampleRateRange(int, size_t) const { return {{1e6, model.highestRate}}; }
    void setSampleRate(int, size_t, double value) {
        log("rate", rate = std::min(value, model.highestRate));
        if (name == "rtlsdr" && rate > 2.4e6) model.link = 2.4e6, model.reportsLoss = false;
    }
    double getSampleRate(int, size_t) const { return rate; }
    SoapySDR::RangeList getBandwidthRange(int, size_t) const {
        SoapySDR::RangeList steps;
        if (name == "hackrf")
            for (double mhz : {1.75, 2.5, 3.5, 5., 5.5, 6., 7., 8., 9., 10., 12., 14., 15., 20., 24., 28.})
                steps.emplace_back(mhz * 1e6, mhz * 1e6);
        for (int mhz = 1; name == "plutosdr" && mhz <= 10; mhz++) steps.emplace_back(mhz * 1e6, mhz * 1e6);
        return steps.empty() ? SoapySDR::RangeList{{0.2e6, 56e6}} : steps;
    }
    void setBandwidth(int, size_t, double value) { log("bandwidth", filter = value); }
    double getBandwidth(int, size_t) const { return filter; }

    SoapySDR::RangeList getFrequencyRange(int, size_t) const {
        return {{1e6, model.claimedHz ? model.claimedHz : model.highestHz}};
    }
    void setFrequency(int, size_t channel, double value, const Kwargs &) {
        if (channel) return;  // the channels share one oscillator
        if (name == "uhd" && std::abs(value - asked) > 100e6) pause(0.11);  // a B200 then calibrates itself
        if ((asked = value) > model.highestHz) {
            if (model.refusal == THROWS) throw std::runtime_error("setFrequency() failed");
            if (model.refusal == LOGS) SoapySDR::log(SOAPY_SDR_ERROR, "hackrf_set_freq() returned an error");
            if (model.refusal != CLIPS) return;
            value = model.highestHz;
        }
        tunings.emplace_back(now() + 0.006, value);  // it takes that long to settle
        log("frequency", value);
    }
    double getFrequency(int, size_t) const {
        return name == "skytest" ? 0 : name == "hackrf" ? asked : tunings.back().second;
    }

    SoapySDR::Range getGainRange(int, size_t) const { return {0, 60}; }
    void setGain(int direction, size_t, double value) {
        direction == SOAPY_SDR_TX ? log("transmit-gain", value) : log("gain", gain = value);
    }
    void setGain(int, size_t, const std::string &stage, double value) { log(stage, value); }
    Names listAntennas(int direction, size_t) const {
        return direction == SOAPY_SDR_RX ? model.ports : name == "lime" ? Names{"NONE", "BAND1"} : Names{"A"};
    }
    void setAntenna(int direction, size_t, const std::string &chosen) {
        if (direction == SOAPY_SDR_RX) port = chosen;
        else log(began ? "transmit-port-" + chosen : "transmitted", 0);  // a Lime would calibrate it at the start
    }
    Names listRegisterInterfaces() const { return name == "lime" ? Names{"BBIC", "RFIC0"} : Names{}; }
    unsigned readRegister(const std::string &, unsigned address) const { return registers.at(key(address)); }
    void writeRegister(const std::string &, unsigned address, unsigned value) { registers.at(key(address)) = value; }

    Names listTimeSources() const {
        return name != "uhd" ? Names{} : args.count("gps") ? Names{"internal", "external", "gpsdo"} : Names{"internal", "external"};
    }
    void setTimeSource(const std::string &source) { timeSource = source; }
    Names listSensors() const { return args.count("gps") ? Names{"gps_locked", "gps_time"} : Names{}; }
    std::string readSensor(const std::string &sensor) const {
        if (sensor == "gps_time") return std::to_string(std::lround(lastPulse() + unixOffset));
        return std::ifstream(args["gps"]) ? "true" : "false";
    }
    long long getHardwareTime(const std::string &what) const {
        if (what != "PPS") return (now() - epochAt(now())) * 1e9;
        return timeSource.empty() ? 0 : std::llround(lastPulse() - epochAt(lastPulse())) * 1000000000;
    }
    void setHardwareTime(long long timeNs, const std::string &) {
        epoch = epochAt(now()), epochChanges = lastPulse() + 1, nextEpoch = epochChanges - timeNs / 1000000000;
    }

    SoapySDR::Stream *setupStream(int direction, const std::string &, const std::vector<size_t> &list, const Kwargs &given) {
        if (direction == SOAPY_SDR_TX) log("transmitted", 0);
        const auto of = [&](const char *key, long usual) { return given.count(key) ? std::stol(given.at(key)) : usual; };
        long count = of("buffers", 15);
        channels = list.size(), bufferLength = 131072;
        if (name == "skytest") bufferLength = rate / 500, count = 500 * number("buffer", 0.1);
        if (name == "uhd") bufferLength = 2040, count = number("num_recv_frames", 16);  // of the device, not the stream
        if (name == "bladerf") bufferLength = of("buflen", 4096), count = of("buffers", 32);
        if (name == "lime") bufferLength = 1020, count = 4096;
        if (name == "plutosdr") bufferLength = std::exp2(std::ceil(std::log2(rate / 60))), count = 5;
        capacity = count * bufferLength;
        log("holds", capacity / rate);
        if (given.count("remote:prot")) log(given.at("remote:prot"), 0);
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    size_t getStreamMTU(SoapySDR::Stream *) const { return bufferLength; }
    int activateStream(SoapySDR::Stream *, int flags, long long timeNs, size_t) {
        if (name == "uhd" && channels > 1 && !(flags & SOAPY_SDR_HAS_TIME)) throw std::runtime_error("it will fail to time align");
        began = flags & SOAPY_SDR_HAS_TIME ? epochAt(now()) + timeNs / 1e9 : now();
        log("began", began + unixOffset);
        return 0;
    }

    int readStream(SoapySDR::Stream *, void *const *buffers, size_t most, int &flags, long long &timeNs, long timeoutUs) {
        if (now() - looked > 0.02) look();
        if (once("crash")) std::raise(SIGKILL);
        if (once("overflow")) pause(capacity / rate + 0.1);
        while (trouble == "hung") pause(1);
        if (wasUnplugged) return SOAPY_SDR_TIMEOUT;
        if (trouble == "unplugged") return SOAPY_SDR_STREAM_ERROR;
        if (trouble == "stalled") return pause(timeoutUs / 1e6), SOAPY_SDR_TIMEOUT;
        advance();
        if (held >= 357 && holes.empty() && once("datagram")) position += 357, held -= 357, SoapySDR::log(SOAPY_SDR_SSI, "S");
        if (!holes.empty() && holes.front().first == position) {
            log("lost", (holes.front().second - position) / rate);
            position = holes.front().second, holes.pop_front();
            if (model.reportsLoss) return std::printf("O"), std::fflush(stdout), SOAPY_SDR_OVERFLOW;
        }
        long count = std::min<long>(most, capacity - bufferLength);
        if (name != "uhd" && name != "lime" && name != "skytest") count = std::min(count, bufferLength - position % bufferLength);
        for (; holes.empty() && held < count; advance())
            pause(began + ((position + count - 1) / bufferLength + 1) * bufferLength / rate - now());
        if (!holes.empty()) count = std::min(count, holes.front().first - position);
        if (position >= sentUntil && model.link < 1e12) pause(bufferLength / model.link), sentUntil = position + bufferLength, advance();
        const auto sampleAt = [&](double time) { return long(std::ceil((time - began) * rate)); };
        while (tunings.size() > 1 && sampleAt(tunings[1].first) <= position) tunings.pop_front();
        if (tunings.size() > 1) count = std::min(count, sampleAt(tunings[1].first) - position);
        for (size_t channel = 0; channel < channels; channel++) {
            if (model.fullScale == 128) fill(static_cast<signed char *>(buffers[channel]), count, channel);
            else fill(static_cast<short *>(buffers[channel]), count, channel);
        }
        flags = model.ticksASample ? SOAPY_SDR_HAS_TIME : 0;
        timeNs = std::llround((began - epochAt(began + position / rate)) * 1e9) + std::llround(model.ticksASample * position * 1e9 / rate);
        position += count, held -= count;
        return count;
    }
};

SoapySDR::KwargsList find(const Kwargs &args) { return {args}; }
SoapySDR::Device *make(const Kwargs &args) { return new Radio(args); }
const char *const ABI = SOAPY_SDR_ABI_VERSION;
SoapySDR::Registry registries[] = {
    {"skytest", find, make, ABI},  {"hackrf", find, make, ABI}, {"uhd", find, make, ABI},    {"bladerf", find, make, ABI},
    {"plutosdr", find, make, ABI}, {"lime", find, make, ABI},   {"rtlsdr", find, make, ABI}, {"remote", find, make, ABI},
};
}
