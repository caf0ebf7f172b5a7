// Lets a Python test call C#: one line of JSON in, one out. csharp/__init__.py is the other end.
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

static class Remote
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    static readonly List<object> handles = new List<object>();

    static readonly Type[] types = Directory.GetFiles(AppDomain.CurrentDomain.BaseDirectory, "*.dll")
        .Select(Assembly.LoadFrom).Append(typeof(Remote).Assembly).SelectMany(file => file.GetTypes()).ToArray();

    public static Type Named(string name) => types.First(type => type.Name == name && !type.IsNested);

    /// <summary>Calls back into the test.</summary>
    public static JToken Ask(string callback, params object[] arguments)
    {
        Send(new { callback, arguments });
        return Receive();
    }

    static void Main()
    {
        while (Receive() is JObject call)
        {
            try
            {
                var result = Invoke(call["target"], (string)call["member"], call["arguments"].ToArray());
                Send(new { result = Encode(result) });
            }
            catch (TargetInvocationException error) when (error.InnerException is Duplex.CastException)
            {
                Send(new { refusal = error.InnerException.Message });
            }
        }
    }

    // A field or property is read by a call without arguments, and written by a call with one.
    static object Invoke(JToken target, string member, JToken[] arguments)
    {
        var self = target is JValue ? null : Decode(target, null);
        var type = self?.GetType() ?? Named((string)target);
        if (type.GetField(member, Any) is FieldInfo field)
        {
            if (arguments.Length == 1)
                field.SetValue(self, Decode(arguments[0], field.FieldType));
            return field.GetValue(self);
        }
        var names = new[] { member, "get_" + member, "set_" + member };
        var method = type.GetMethods(Any).Where(m => names.Contains(m.Name))
            .Concat<MethodBase>(type.GetConstructors().Where(_ => member == "new"))
            .First(m => Takes(m.GetParameters(), arguments));
        var values = method.GetParameters()
            .Select((p, i) => i < arguments.Length ? Decode(arguments[i], p.ParameterType) : p.DefaultValue).ToArray();
        return method is ConstructorInfo constructor ? constructor.Invoke(values) : method.Invoke(self, values);
    }

    static bool Takes(ParameterInfo[] parameters, JToken[] arguments) =>
        arguments.Length <= parameters.Length && parameters.Select((p, i) => i < arguments.Length
            ? (arguments[i].Type == JTokenType.String) == (p.ParameterType == typeof(string))
            : p.IsOptional).All(fits => fits);

    static object Decode(JToken json, Type type) =>
        json is JObject && json["handle"] != null ? handles[(int)json["handle"]] : json.ToObject(type);

    static object Encode(object value)
    {
        if (value == null || value is IConvertible)
            return value;
        if (value is IEnumerable items)
            return items.Cast<object>().Select(Encode).ToArray();
        handles.Add(value);
        return new { handle = handles.Count - 1 };
    }

    static void Send(object message) => Console.WriteLine(JsonConvert.SerializeObject(
        message, new JsonSerializerSettings { StringEscapeHandling = StringEscapeHandling.EscapeNonAscii }));

    static JToken Receive() => Console.ReadLine() is string line
        ? JToken.Load(new JsonTextReader(new StringReader(line)) { DateParseHandling = DateParseHandling.None })
        : null;
}
