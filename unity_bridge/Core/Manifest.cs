using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Duplex
{
    /// <summary>The JSON file that `duplex export` writes beside a model.</summary>
    public sealed class Manifest
    {
        const int Format = 2;

        // Read field by field, since code stripping removes the members that reflection would fill.
        Manifest(JObject json)
        {
            ForMLAgents = (string)json["target"] == "mlagents";
            Plays = (string)Required(json, "plays");
            HandicapIndex = (int)Required(json, "handicap_index");
            LatentSize = (int?)json["latent_size"] ?? 0;
            LatentFrom = (string)json["latent_from"];
            Tolerance = (float)Required(json, "tolerance");
            CrowdReach = (double?)json["crowd_reach"] ?? 1;
            Characters = Required(json, "characters").Select(ReadCharacter).ToArray();
            WeakBlends = Optional(json, "weak_blends").Select(ReadWeakBlend).ToArray();
            Dials = Required(json, "dials").Select(ReadDial).ToArray();
            Contexts = Optional(json, "contexts").Select(ReadContext).ToArray();
            Inputs = Required(json, "inputs").Select(ReadPort).ToArray();
            Outputs = Required(json, "outputs").Select(ReadPort).ToArray();
            Sensors = Optional(json, "sensors").Select(ReadSensor).ToArray();
            References = Required(json, "references").Select(ReadReference).ToArray();
            Baked = Input("personality") == null;
            if ((int)json["format"] == 1) // it judged each dial once, for all the characters that it measured
                foreach (var character in Characters)
                    character.DialWorks = Dials.Where(dial => character.DialValues.ContainsKey(dial.Name))
                        .ToDictionary(dial => dial.Name, dial => dial.Works);
        }

        /// <summary>Whether the model is for the Behavior Parameters slot rather than for a Cast Runner.</summary>
        public bool ForMLAgents { get; }

        /// <summary>Whether one character, in one context, is fixed inside the model.</summary>
        public bool Baked { get; }

        /// <summary>The output that was evaluated and should ship: action or sampled_action.</summary>
        public string Plays { get; }

        /// <summary>For ADAP, how many numbers of a personality are a point on the unit sphere. Otherwise 0.</summary>
        public int LatentSize { get; }

        /// <summary>The part of the observation that stands in for a latent of all zeros, or null.</summary>
        public string LatentFrom { get; }

        /// <summary>How far a crowd strays from the characters, from 0 to 1.</summary>
        public double CrowdReach { get; }

        public int HandicapIndex { get; }
        public float Tolerance { get; }
        public IReadOnlyList<Character> Characters { get; }
        public IReadOnlyList<WeakBlend> WeakBlends { get; }
        public IReadOnlyList<Dial> Dials { get; }
        public IReadOnlyList<Context> Contexts { get; }
        public IReadOnlyList<Port> Inputs { get; }
        public IReadOnlyList<Port> Outputs { get; }
        public IReadOnlyList<Sensor> Sensors { get; }
        public IReadOnlyList<Reference> References { get; }

        public static Manifest Parse(string text)
        {
            try
            {
                // Otherwise a name that looks like a date would be rewritten as one.
                var reader = new JsonTextReader(new StringReader(text)) { DateParseHandling = DateParseHandling.None };
                var json = JObject.Load(reader);
                var format = (int)Required(json, "format");
                if (format > Format)
                    throw new CastException($"This manifest has format {format}. Upgrade the Duplex package.");
                return new Manifest(json);
            }
            catch (Exception error) when (!(error is CastException))
            {
                throw new CastException(
                    $"This is not a cast's manifest ({error.Message}). Use the .json that duplex export wrote.", error);
            }
        }

        /// <summary>The first input with this role, or null.</summary>
        public Port Input(string role) => Inputs.FirstOrDefault(port => port.Role == role);

        static Character ReadCharacter(JToken json) => new Character
        {
            Name = (string)Required(json, "name"),
            Personality = Numbers(Required(json, "personality")),
            DialValues = NumbersByName(Optional(json, "dial_values")),
            DialWorks = Optional(json, "dial_works").Cast<JProperty>()
                .ToDictionary(entry => entry.Name, entry => (bool?)entry.Value),
        };

        static WeakBlend ReadWeakBlend(JToken json) => new WeakBlend
        {
            Characters = Required(json, "characters").Select(name => (string)name).ToArray(),
            Quality = (float)Required(json, "quality"),
        };

        static Dial ReadDial(JToken json) => new Dial
        {
            Name = (string)Required(json, "name"),
            Index = (int)Required(json, "index"),
            Works = (bool?)json["works"],
            Settings = Optional(json, "settings").Select(setting => (float)setting).ToArray(),
        };

        static Context ReadContext(JToken json) => new Context
        {
            Name = (string)Required(json, "name"),
            Index = (int)Required(json, "index"),
            Low = (float?)json["range"]?[0] ?? 0,
            High = (float?)json["range"]?[1] ?? 0,
            Choices = json["choices"]?.Select(choice => (string)choice).ToArray(),
        };

        static Port ReadPort(JToken json) => new Port(
            (string)Required(json, "name"),
            (string)Required(json, "path")[0],
            Shape(json),
            (string)json["dtype"] != "float32",
            ReadLimits(json["limits"] as JObject ?? new JObject()));

        static Limits ReadLimits(JToken json) => new Limits
        {
            Kind = (string)json["kind"],
            Low = Optional(json, "low").Select(bound => (float)bound).ToArray(),
            High = Optional(json, "high").Select(bound => (float)bound).ToArray(),
            Branches = Optional(json, "branches").Select(size => (int)size).ToArray(),
        };

        static Sensor ReadSensor(JToken json) => new Sensor((string)json["name"], Shape(json));

        static Reference ReadReference(JToken json) => new Reference
        {
            Inputs = NumbersByName(Required(json, "inputs")),
            Outputs = NumbersByName(Required(json, "outputs")),
        };

        static int[] Shape(JToken json) => Required(json, "shape").Select(length => (int)length).ToArray();

        static float[] Numbers(JToken json) =>
            ((JArray)json).Descendants().OfType<JValue>().Select(number => (float)number).ToArray();

        static Dictionary<string, float[]> NumbersByName(IEnumerable<JToken> json) =>
            json.Cast<JProperty>().ToDictionary(entry => entry.Name, entry => Numbers(entry.Value));

        static JToken Required(JToken json, string key) => json[key] ?? throw new FormatException($"it has no {key}");

        static IEnumerable<JToken> Optional(JToken json, string key) => json[key] as JContainer ?? new JArray();
    }
}
