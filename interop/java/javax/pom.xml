<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>tidings</groupId>
    <artifactId>interop</artifactId>
    <version>1</version>
  </parent>
  <artifactId>javax</artifactId>
  <description>Cases for the ActiveMQ 5 client, which has the javax.jms API.</description>

  <dependencies>
    <dependency>
      <groupId>tidings</groupId>
      <artifactId>runner</artifactId>
      <version>1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>5.16.7</version>
    </dependency>
  </dependencies>
</project>
