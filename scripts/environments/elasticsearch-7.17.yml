# Elastic's test build of 7.17, beside the default set's other servers.
elasticsearch:
  - org.elasticsearch.distribution.integ-test-zip:elasticsearch:7.17.29:zip
# Elastic does not publish this module. This is a third party's build of it, for 7.10.
analysis-common:
  - org.codelibs.elasticsearch.module:analysis-common:7.10.2
relocate:
  - elasticsearch-7.17.pom.xml
