<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>tidings</groupId>
    <artifactId>interop</artifactId>
    <version>1</version>
  </parent>
  <artifactId>artemis</artifactId>
  <description>Another broker, for the Go client and for forward.</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-server</artifactId>
      <version>2.57.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.artemis</groupId>
      <artifactId>artemis-amqp-protocol</artifactId>
      <version>2.57.0</version>
    </dependency>
  </dependencies>
</project>
