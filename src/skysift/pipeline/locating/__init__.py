"""One sensor's part in locating: it holds recent samples, notes when each drone sent, and measures bearings."""
