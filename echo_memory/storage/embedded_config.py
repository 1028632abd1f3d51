"""The embedded server's postgresql.conf, sized for a laptop that holds up to a million facts."""

import sys

CONFIG = """\
# Echo Memory rewrites this file at every start. Use ALTER SYSTEM for settings of your own.

max_connections = 200
timezone = 'UTC'
log_timezone = 'UTC'

# Memory is taken only as it is used, and none of it from /dev/shm, which is small in containers.
shared_buffers = 512MB  # holds the vector index of a million facts
work_mem = 16MB
maintenance_work_mem = 1GB  # holds the graph of a million vectors while their index is built
autovacuum_work_mem = 64MB
dynamic_shared_memory_type = mmap

# Queries are short index look-ups on cached pages: compiling and workers cost more than they save.
jit = off
max_parallel_workers_per_gather = 0
max_parallel_maintenance_workers = 0
io_method = sync

# Commits are durable. Nothing replicates, so the WAL holds only what crash recovery needs. It is not
# compressed, because this build has only pglz, which is slow. Rare checkpoints save full-page images instead.
fsync = on
synchronous_commit = on
wal_level = minimal
max_wal_senders = 0
max_logical_replication_workers = 0
wal_compression = off
checkpoint_timeout = 15min
min_wal_size = 32MB
max_wal_size = 1GB

# Most tables only grow, and an index-only scan skips the heap only for pages that a vacuum has seen.
autovacuum_naptime = 15s
autovacuum_vacuum_insert_threshold = 1000
autovacuum_vacuum_insert_scale_factor = 0.01
autovacuum_vacuum_scale_factor = 0.05
autovacuum_vacuum_cost_limit = 1000

# Errors, their details and their statements can quote a fact, and erasure does not reach this log.
# In this setting's order, `log` ranks above `error`.
log_min_messages = log
log_error_verbosity = terse
log_min_error_statement = panic
log_parameter_max_length = 0
log_parameter_max_length_on_error = 0
log_checkpoints = off
log_autovacuum_min_duration = -1
"""
if sys.platform == "darwin":  # every other method leaves a commit in the drive's cache
    CONFIG += "wal_sync_method = fsync_writethrough\n"
