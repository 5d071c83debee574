import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.internals.Exit;

/** Kafka's command-line tools, run in this process, and the admin calls that other libraries lack. */
final class Administer {
    private Administer() {}

    static String runTool(String name, List<String> arguments) throws ReflectiveOperationException {
        var printed = new ByteArrayOutputStream();
        PrintStream out = System.out;
        System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
        // Some tools catch what is thrown here and exit again, so the first status is the true one.
        var statuses = new ArrayList<Integer>();
        Exit.setExitProcedure((status, message) -> {
            statuses.add(status);
            throw new IllegalStateException("exit status " + status);
        });
        try {
            var main = Class.forName(name).getMethod("main", String[].class);
            main.invoke(null, (Object) arguments.toArray(String[]::new));
        } catch (InvocationTargetException error) {
            if (statuses.isEmpty() || statuses.get(0) != 0) {
                throw new IllegalStateException(name + " failed: " + printed.toString(StandardCharsets.UTF_8), error);
            }
        } finally {
            Exit.resetExitProcedure();
            System.setOut(out);
        }
        return printed.toString(StandardCharsets.UTF_8);
    }

    /** Reorders each partition's replicas so that the one after the leader is preferred, and elects it. */
    static Object moveLeaders(Command command) throws Exception {
        String topic = command.text("topic");
        try (var admin = Admin.create(command.settings(Map.of()))) {
            var orders = new HashMap<TopicPartition, Optional<NewPartitionReassignment>>();
            var partitions = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
            for (var partition : partitions.subList(0, command.number("partitions"))) {
                var replicas = new ArrayList<>(partition.replicas().stream().map(Node::id).toList());
                Collections.rotate(replicas, -1 - replicas.indexOf(partition.leader().id()));
                var order = new NewPartitionReassignment(replicas);
                orders.put(new TopicPartition(topic, partition.partition()), Optional.of(order));
            }
            admin.alterPartitionReassignments(orders).all().get();
            // The count of partitions that moved; one whose next replica is out of sync stays.
            return admin.electLeaders(ElectionType.PREFERRED, orders.keySet()).partitions().get().values().stream()
                    .filter(Optional::isEmpty)
                    .count();
        }
    }
}
