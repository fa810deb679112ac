"""Live sources of samples: SoapySDR, pipes and ZeroMQ."""
