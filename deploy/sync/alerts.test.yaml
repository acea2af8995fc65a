# Each alert is silent just before it is due, and then fires for the app in trouble and no other.
rule_files: [alerts.yaml]
tests:
  - name: a failure
    interval: 1m
    input_series:
      - {series: 'moorline_sync_app_state{app="shop",state="failed"}', values: 1x20}
      - {series: 'moorline_sync_app_state{app="blog",state="failed"}', values: 1x10 stale}
      - {series: 'moorline_sync_app_state{app="wiki",state="ready"}', values: 1x20}
    alert_rule_test:
      - {alertname: MoorlineAppFailing, eval_time: 14m}
      - alertname: MoorlineAppFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {app: shop, state: failed}
            exp_annotations:
              summary: shop does not match git, or is not ready; its page says why
  - name: a refusal
    interval: 1m
    input_series:
      - {series: 'moorline_sync_app_state{app="shop",state="refused"}', values: 1x10}
    alert_rule_test:
      - {alertname: MoorlineAppRefused, eval_time: 4m}
      - alertname: MoorlineAppRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {app: shop, state: refused}
            exp_annotations:
              summary: A guard holds shop back, and a person must decide
  - name: an orphan
    interval: 1m
    input_series:
      - {series: 'moorline_sync_app_state{app="shop",state="orphaned"}', values: 1x1440}
    alert_rule_test:
      - {alertname: MoorlineAppOrphaned, eval_time: 23h59m}
      - alertname: MoorlineAppOrphaned
        eval_time: 1d
        exp_alerts:
          - exp_labels: {app: shop, state: orphaned}
            exp_annotations:
              summary: shop is gone from git, and its objects are still running
  - name: unready objects
    interval: 1m
    input_series:
      - {series: 'moorline_sync_unready_objects{app="shop"}', values: 2x30}
      - {series: 'moorline_sync_unready_objects{app="blog"}', values: 0x30}
    alert_rule_test:
      - {alertname: MoorlineObjectsNotReady, eval_time: 29m}
      - alertname: MoorlineObjectsNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {app: shop}
            exp_annotations:
              summary: 2 objects of shop were not ready in its last run
  - name: drift each hour, and drift of many objects once
    interval: 1m
    input_series:
      - {series: 'moorline_sync_drifted_objects_total{app="shop"}', values: 1x59 2x59 3x59 4x59 5x59}
      - {series: 'moorline_sync_drifted_objects_total{app="blog"}', values: 1x59 9x239}
    alert_rule_test:
      - {alertname: MoorlineDriftKeepsReturning, eval_time: 3h59m}
      - alertname: MoorlineDriftKeepsReturning
        eval_time: 4h
        exp_alerts:
          - exp_labels: {app: shop}
            exp_annotations:
              summary: Something keeps changing the objects of shop
  - name: fetches that stop after 10 minutes
    interval: 1m
    input_series:
      - {series: 'moorline_sync_last_fetch_timestamp_seconds', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: MoorlineCannotFetch, eval_time: 25m}
      - alertname: MoorlineCannotFetch
        eval_time: 26m
        exp_alerts:
          - exp_annotations:
              summary: The repository has not been read for a quarter of an hour
  - name: a queue
    interval: 1m
    input_series:
      - {series: 'moorline_sync_queued_apps', values: 3x20}
    alert_rule_test:
      - {alertname: MoorlineFallingBehind, eval_time: 14m}
      - alertname: MoorlineFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_annotations:
              summary: Apps have been waiting for a worker for a quarter of an hour
  - name: a daemon that ends after 10 minutes
    interval: 1m
    input_series:
      - {series: 'moorline_sync_last_fetch_timestamp_seconds', values: 0+60x9 stale}
    alert_rule_test:
      - {alertname: MoorlineDown, eval_time: 14m}
      - alertname: MoorlineDown
        eval_time: 15m
        exp_alerts:
          - exp_annotations:
              summary: No daemon is being scraped
