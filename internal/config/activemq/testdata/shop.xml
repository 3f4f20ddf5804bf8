<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="shop" offlineDurableSubscriberTimeout="604800000">
    <destinations>
      <queue physicalName="commandes.reçues"/>
    </destinations>
    <destinationPolicy>
      <policyMap>
        <policyEntries>
          <policyEntry queue="ep.>" maxPageSize="400">
            <deadLetterStrategy>
              <sharedDeadLetterStrategy>
                <deadLetterQueue><queue physicalName="ep.Dead"/></deadLetterQueue>
              </sharedDeadLetterStrategy>
            </deadLetterStrategy>
          </policyEntry>
          <policyEntry queue="billing">
            <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ."/></deadLetterStrategy>
          </policyEntry>
        </policyEntries>
      </policyMap>
    </destinationPolicy>
    <destinationInterceptors>
      <virtualDestinationInterceptor>
        <virtualDestinations>
          <virtualTopic name="ep.events.>" prefix="Worker.*." selectorAware="true"/>
          <compositeTopic name="ep.orders" forwardOnly="false">
            <forwardTo>
              <queue physicalName="ep.Confirmation"/>
              <filteredDestination selector="total &gt; 100" queue="ep.Review"/>
            </forwardTo>
          </compositeTopic>
          <compositeQueue name="billing" forwardOnly="false">
            <forwardTo><topic physicalName="audit"/></forwardTo>
          </compositeQueue>
        </virtualDestinations>
      </virtualDestinationInterceptor>
    </destinationInterceptors>
    <plugins>
      <timeStampingBrokerPlugin/>
      <redeliveryPlugin>
        <redeliveryPolicyMap>
          <redeliveryPolicyMap>
            <redeliveryPolicyEntries>
              <redeliveryPolicy queue="ep.>" maximumRedeliveries="5" useExponentialBackOff="true"
                                backOffMultiplier="3" maximumRedeliveryDelay="10000"/>
            </redeliveryPolicyEntries>
            <defaultEntry><redeliveryPolicy maximumRedeliveries="2" initialRedeliveryDelay="500"/></defaultEntry>
          </redeliveryPolicyMap>
        </redeliveryPolicyMap>
      </redeliveryPlugin>
      <simpleAuthenticationPlugin>
        <users>
          <authenticationUser username="shop" password="${shop.password}" groups="publishers, readers"/>
          <authenticationUser username="audit" password="audit-secret" groups="readers"/>
          <authenticationUser username="legacy" password="ENC(hidden-secret)" groups="readers"/>
        </users>
      </simpleAuthenticationPlugin>
      <authorizationPlugin>
        <map>
          <authorizationMap>
            <authorizationEntries>
              <authorizationEntry topic="ep.>" write="publishers" read="readers" admin="publishers"/>
              <authorizationEntry queue="billing" read="*"/>
            </authorizationEntries>
          </authorizationMap>
        </map>
      </authorizationPlugin>
    </plugins>
    <systemUsage>
      <systemUsage>
        <storeUsage><storeUsage limit="20 gb"/></storeUsage>
      </systemUsage>
    </systemUsage>
    <transportConnectors>
      <transportConnector name="openwire" uri="nio://0.0.0.0:${port:61616}?maximumConnections=1000&amp;wireFormat.maxFrameSize=10485760"/>
      <transportConnector name="amqp" uri="amqp+ssl://0.0.0.0:5671?keyStorePassword=store-secret"/>
      <transportConnector name="mqtt" uri="mqtt://0.0.0.0:1883"/>
    </transportConnectors>
  </broker>
</beans>
