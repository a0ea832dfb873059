# hard sim examples/manycore/cluster.yaml
system: hosts.csv
latencies: sites.csv
latency: 50us
bandwidth: 10Gbps
commit_time: 400us
length: 30s
requests:
  - request: 8 core + 16GiB memory
    rate: 20/s
    duration: 1s..5s
  - request: "2 x [4 core + 2 gpu] spread host same site"
    rate: 30/min
    duration: 10s
    wait: 5s
    from: north*
