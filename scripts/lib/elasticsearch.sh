# shellcheck shell=bash disable=SC2154 # scripts/servers sets the stack's variables
# Installs Elasticsearch with Maven. What Elastic publishes there is the build on which it tests
# plugins: the real server with few modules. A set's file says which it adds.

elasticsearch_has_security() { [[ -d $(search_home)/modules/x-pack-security ]]; }

maven() {
  mvn --batch-mode "$@" >>"$state/logs/install.log" 2>&1 || die_with_log install "failed"
}

# maven_fetch DIR ARTIFACT
maven_fetch() {
  maven org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy -Dartifact="$2" -DoutputDirectory="$1"
}

# Prints the home of Java 17. Elasticsearch 7 does not start on the Java that comes with OpenSearch.
java_17() {
  local home
  for home in "${JAVA_HOME:-}" "$(dirname "$(readlink -f "$(command -v java)")")/.." /usr/lib/jvm/*; do
    ! grep -qs '^JAVA_VERSION="17[."]' "$home/release" || { readlink -f "$home" && return; }
  done
  return 1
}

# elasticsearch_describe DIR VERSION CLASS: makes a module of the jars in DIR.
elasticsearch_describe() {
  cat >"$1/plugin-descriptor.properties" <<END
name=${1##*/}
description=Added for Rowrelay's tests
classname=$3
version=$2
elasticsearch.version=$2
java.version=1.8
END
}

# elasticsearch_add_analysis HOME VERSION JAR
elasticsearch_add_analysis() {
  local dir=$1/modules/analysis-common pom
  maven_fetch "$dir" "$3"
  elasticsearch_describe "$dir" "$2" org.elasticsearch.analysis.common.CommonAnalysisPlugin
  # The jar is rewritten for a server in which classes have moved since it was built.
  pom=$(listed relocate "$search_environment")
  [[ -n $pom ]] || return 0
  cp "$scripts/environments/$pom" pom.xml
  maven package
  cp target/relocated.jar "$dir"/analysis-common-*.jar
}

# elasticsearch_compile_module HOME VERSION CLASS
elasticsearch_compile_module() {
  local dir=$1/modules/${3,,}
  [[ -x $1/jdk/bin/javac ]] || die "install the JDK of Java 17; its runtime alone cannot compile $3"
  mkdir -p "$dir"
  "$1/jdk/bin/javac" -proc:none -Xlint:all,-path,-classfile -Werror -cp "$1/lib/*" -d classes "$scripts/environments/$3.java"
  "$1/jdk/bin/jar" --create --file "$dir/$3.jar" -C classes .
  elasticsearch_describe "$dir" "$2" "$3"
}

elasticsearch_install() (
  home=$(search_home)
  # The link to Java breaks when that Java is removed, and then all is installed again.
  [[ ! -e $home/jdk/release ]] || return 0
  exec 9>"$state/run/install-$search_packages.lock"
  flock 9
  [[ ! -e $home/jdk/release ]] || return 0
  have mvn || die "install Maven: Elasticsearch comes from its repository"
  have unzip || die "install unzip"
  java=$(java_17) || die "install Java 17, or name it in JAVA_HOME"
  artifact=$(listed elasticsearch "$search_environment")
  IFS=: read -r _ _ version _ <<<"$artifact"
  echo "Installing Elasticsearch $version with Maven into $home (once)" >&2

  # It is put together aside, so that an interrupted installation leaves no half of one.
  rm -rf "$home" "$home.new"
  mkdir -p "$home.new"
  cd "$home.new" || exit
  maven_fetch "$PWD" "$artifact"
  unzip -q "elasticsearch-$version.zip"
  new=$PWD/elasticsearch-$version
  ln -s "$java" "$new/jdk"
  jar=$(listed analysis-common "$search_environment")
  [[ -z $jar ]] || elasticsearch_add_analysis "$new" "$version" "$jar"
  class=$(listed compiled "$search_environment")
  [[ -z $class ]] || elasticsearch_compile_module "$new" "$version" "$class"
  chmod -R a+rX "$new"
  # The launcher starts Java with this as its working directory, where a crash leaves its report.
  ((UID != 0)) || chown nobody "$new/logs"
  mv "$new" "$home"
  rm -rf "$home.new"
)
