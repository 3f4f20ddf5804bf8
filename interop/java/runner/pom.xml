<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>tidings</groupId>
    <artifactId>interop</artifactId>
    <version>1</version>
  </parent>
  <artifactId>runner</artifactId>
  <description>Runs cases on behalf of Go tests. It knows no JMS.</description>
</project>
