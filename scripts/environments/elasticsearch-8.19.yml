# Elastic's test build of 8.19, beside the default set's other servers.
elasticsearch:
  - org.elasticsearch.distribution.integ-test-zip:elasticsearch:8.19.21:zip
# No analysis-common can be had for it. This module, from the source beside this file, lets it make API keys.
compiled:
  - SecurityIndexNames
