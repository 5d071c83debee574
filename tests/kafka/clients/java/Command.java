import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** One line of input. An absent field reads as empty or zero. */
record Command(JsonNode json) {
    String text(String field) {
        return json.path(field).asText();
    }

    int number(String field) {
        return json.path(field).asInt();
    }

    List<String> texts(String field) {
        var texts = new ArrayList<String>();
        json.path(field).forEach(item -> texts.add(item.asText()));
        return texts;
    }

    /** The given properties, over these defaults. */
    Map<String, Object> settings(Map<String, Object> defaults) {
        var settings = new HashMap<>(defaults);
        settings.put("bootstrap.servers", text("bootstrap"));
        json.path("properties").properties().forEach(entry -> settings.put(entry.getKey(), entry.getValue().asText()));
        return settings;
    }

    KafkaProducer<String, String> producer(Map<String, Object> defaults) {
        return new KafkaProducer<>(settings(defaults), new StringSerializer(), new StringSerializer());
    }

    KafkaConsumer<String, String> subscribedConsumer() {
        var settings = settings(Map.of("group.id", text("group"), "auto.offset.reset", "earliest"));
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(text("topic")));
        return consumer;
    }
}
