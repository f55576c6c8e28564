# For scripts/build-site, which gathers the pages and the files that they link to.
site_name: joulemark
docs_dir: build/site-source
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - docs/tutorial.md
  - Guides:
      - docs/guides/measure.md
      - docs/guides/find-the-cost.md
      - docs/guides/compare.md
      - docs/guides/save.md
      - docs/guides/serve.md
      - docs/guides/operate.md
  - Measuring:
      - docs/commands.md
      - docs/python.md
      - docs/cpp.md
      - docs/clusters.md
      - docs/logs.md
  - Finding the cost:
      - docs/advice.md
      - docs/functions.md
      - docs/regions.md
      - docs/pytorch.md
      - docs/serving.md
      - docs/plots.md
  - Comparing:
      - docs/compare.md
      - docs/pytest.md
  - Saving:
      - docs/power-limit.md
      - docs/clocks.md
      - docs/batch-size.md
      - docs/pipelines.md
      - docs/callbacks.md
  - Operating:
      - docs/daemon.md
      - docs/metrics.md
      - docs/server.md
  - How it works:
      - docs/sensors.md
      - docs/accuracy.md
      - docs/performance.md
  - Reference:
      - docs/command-reference.md
      - docs/python-reference.md
      - docs/results.md
      - docs/limits.md
      - docs/format.md
      - docs/migrating.md
  - The project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/testing.md
