import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Utils;

/** Tries client files, loaded as Kafka's tools load them. Each line of input is a command, and gets a line back. */
public final class Attempts {
    private Attempts() {}

    public static void main(String[] arguments) throws Exception {
        PrintStream replies = System.out;
        System.setOut(System.err);
        var json = new ObjectMapper();
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            JsonNode command = json.readTree(line);
            replies.writeBytes(json.writeValueAsBytes(command.has("owner") ? token(command) : attemptAll(command)));
            replies.println();
        }
    }

    private static List<String> token(JsonNode command) throws Exception {
        try (var admin = Admin.create(Utils.loadProps(command.get("owner").asText()))) {
            var token = admin.createDelegationToken().delegationToken().get();
            return List.of(token.tokenInfo().tokenId(), token.hmacAsBase64String());
        }
    }

    private static List<String> attemptAll(JsonNode command) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(command.get("at_once").asInt());
        var attempts = new ArrayList<Future<String>>();
        String topic = command.get("topic").asText();
        for (JsonNode file : command.get("files")) {
            attempts.add(pool.submit(() -> attempt(file.asText(), topic, command.get("ms").asLong())));
        }
        var outcomes = new ArrayList<String>();
        for (var attempt : attempts) {
            outcomes.add(attempt.get());
        }
        pool.shutdown();
        return outcomes;
    }

    /** Returns what went wrong, or nothing. Only what an application gives in its code is added to the file. */
    private static String attempt(String file, String topic, long ms) {
        try {
            Properties settings = Utils.loadProps(file);
            settings.putIfAbsent("key.serializer", ByteArraySerializer.class);
            settings.putIfAbsent("value.serializer", ByteArraySerializer.class);
            settings.putIfAbsent("key.deserializer", ByteArrayDeserializer.class);
            settings.putIfAbsent("value.deserializer", ByteArrayDeserializer.class);
            settings.putIfAbsent("group.id", "readers");
            settings.putIfAbsent("max.block.ms", ms);
            produce(settings, topic, ms);
            new KafkaConsumer<>(settings).close();
            return "";
        } catch (Throwable error) {
            var causes = new ArrayList<String>();
            for (Throwable cause = error; cause != null; cause = cause.getCause()) {
                causes.add(cause.getClass().getSimpleName() + ": " + cause.getMessage());
            }
            return String.join("; ", causes);
        }
    }

    private static void produce(Properties settings, String topic, long ms) throws Exception {
        var producer = new KafkaProducer<Object, Object>(settings);
        try {
            boolean transactional = settings.containsKey("transactional.id");
            if (transactional) {
                producer.initTransactions();
                producer.beginTransaction();
            }
            producer.send(new ProducerRecord<>(topic, null)).get(ms, TimeUnit.MILLISECONDS);
            if (transactional) {
                producer.commitTransaction();
            }
        } finally {
            producer.close(Duration.ZERO);
        }
    }
}
