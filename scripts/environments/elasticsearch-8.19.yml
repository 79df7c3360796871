# Elastic's test build of 8.19, beside the default set's other servers. Nothing is added to it.
elasticsearch:
  - org.elasticsearch.distribution.integ-test-zip:elasticsearch:8.19.21:zip
