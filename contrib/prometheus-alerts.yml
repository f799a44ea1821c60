# They assume a scrape job named gpuwhy. gpuwhy's own rules decide what is a leak, a hang or a fault;
# `gpuwhy doctor` on that machine gives the evidence.
groups:
  - name: gpuwhy
    rules:
      - alert: GpuwhyDown
        expr: up{job="gpuwhy"} == 0 or gpuwhy_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no GPU figures"
      - alert: GpuUnreadable
        expr: gpuwhy_gpu_state{state=~"lost|unresponsive|no_driver"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is {{ $labels.state }}"
      - alert: GpuMemoryErrors
        expr: increase(gpuwhy_gpu_ecc_uncorrected_errors_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has had uncorrected memory errors"
      - alert: GpuFinding
        expr: gpuwhy_rule_findings{severity!="info"} > 0
        for: 10m
        annotations:
          summary: "{{ $labels.rule }} on GPU {{ $labels.gpu }} of {{ $labels.instance }}"
      - alert: GpuReservedAndIdle
        expr: gpuwhy_reservation_idle_seconds > 2 * 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.user }} has left GPU {{ $labels.gpu }} of {{ $labels.instance }} idle for two hours"
      - alert: GpuwhyHistoryFailing
        expr: gpuwhy_history_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its GPU history"
