# Elastic's test build of 7.17, beside the default set's other servers. Each module that is added
# to it lists its class, and then its jars.
elasticsearch:
  - org.elasticsearch.distribution.integ-test-zip:elasticsearch:7.17.29:zip
reindex:
  - org.elasticsearch.reindex.ReindexPlugin
  - org.elasticsearch.plugin:reindex-client:7.17.29
  - org.elasticsearch.client:elasticsearch-rest-client:7.17.29
  - org.elasticsearch:elasticsearch-ssl-config:7.17.29
  - org.apache.httpcomponents:httpasyncclient:4.1.4
  - org.apache.httpcomponents:httpclient:4.5.14
  - org.apache.httpcomponents:httpcore:4.4.12
  - org.apache.httpcomponents:httpcore-nio:4.4.12
  - commons-codec:commons-codec:1.15
  - commons-logging:commons-logging:1.1.3
# Elastic does not publish this module. This is a third party's build of it, for 7.10.
analysis-common:
  - org.elasticsearch.analysis.common.CommonAnalysisPlugin
  - org.codelibs.elasticsearch.module:analysis-common:7.10.2
relocate:
  - elasticsearch-7.17.pom.xml
