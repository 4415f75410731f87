# Sourced by up.sh and serve.sh. Installs Spark and moto in $SPARK, unless they are there, and chooses the Java.
mkdir -p "$SPARK"
if ! cmp -s "$HERE/requirements.txt" "$SPARK/requirements.installed"; then
  python3 -m venv --clear "$SPARK/venv"
  "$SPARK/venv/bin/pip" install --quiet --no-compile --requirement "$HERE/requirements.txt"
  cp "$HERE/requirements.txt" "$SPARK/requirements.installed"
fi
if ! cmp -s "$HERE/pom.xml" "$SPARK/pom.installed"; then
  rm -rf "$SPARK/lib"
  mvn -B -q -f "$HERE/pom.xml" -DoutputDirectory="$SPARK/lib" -DexcludeTransitive=true \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  cp "$HERE/pom.xml" "$SPARK/pom.installed"
fi

# Only after Maven, which needs the certificates that the machine's own Java trusts.
[ ! -x "${TOOLS:=$STATE/tools}/bin/java" ] || export JAVA_HOME=$TOOLS/lib/jvm PATH=$TOOLS/lib/jvm/bin:$PATH
