"""Where runs are trained: in this process, in workers, or on a Dask cluster."""
