"""Tools for research: samples, bursts and windows as arrays and tables, labelled exports, and rows for new links."""
