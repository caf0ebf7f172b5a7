using System;
using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>
    /// One NPC's character or blend, dials, difficulty and context. A change holds from the next decision on.
    /// Dials and difficulty are the characters' own until they are set, and then outlast a change of character.
    /// </summary>
    public sealed class Controls
    {
        const float Cancelled = 1e-3f; // a shorter mix of latents has no direction to speak of

        // A blend is checked before it replaces the present one. The list is kept, so that blending does not allocate.
        readonly List<Setting> proposed = new List<Setting>(2);

        public Controls(Manifest cast, ControlSettings settings = null)
        {
            Cast = cast;
            Settings = settings ?? new ControlSettings();
        }

        public Manifest Cast { get; }
        public ControlSettings Settings { get; }

        /// <summary>The characters that have some weight in the blend. None while a latent is set.</summary>
        public IEnumerable<Character> Characters =>
            Enumerable.Range(0, PartCount).Where(i => Share(i) > 0).Select(Part);

        /// <summary>The share that the NPC keeps of its advantage over random play: 1 is full skill.</summary>
        public float Difficulty
        {
            get => Settings.hasDifficulty ? Settings.difficulty : 1 - Blended(Cast.HandicapIndex);
            set
            {
                RequireUnbaked();
                Settings.difficulty = Within("difficulty", value, 0);
                Settings.hasDifficulty = true;
            }
        }

        /// <summary>Becomes one character.</summary>
        public void Play(string character) => Blend(character, character, 0);

        /// <summary>Becomes a mix of two characters: 0 is all the first, 1 all the second.</summary>
        public void Blend(string from, string to, float amount)
        {
            RequireUnbaked();
            Within("blend", amount, 0);
            Cast.Characters.Named(from, "character");
            Cast.Characters.Named(to, "character");
            proposed.Clear();
            if (amount < 1)
                proposed.Add(new Setting(from, 1 - amount));
            if (amount > 0)
                proposed.Add(new Setting(to, amount));
            Become(proposed);
        }

        /// <summary>Becomes a mix of any characters. The weights need not sum to 1.</summary>
        public void Blend(params Setting[] weights)
        {
            RequireUnbaked();
            Become(weights);
        }

        /// <summary>In an ADAP cast, becomes the individual in this direction. Its length does not matter.</summary>
        public void SetLatent(float x, float y, float z)
        {
            RequireUnbaked();
            RequireLatent(3, x * x + y * y + z * z);
            Settings.blend.Clear();
            Settings.latent.Clear();
            Settings.latent.Add(x);
            Settings.latent.Add(y);
            Settings.latent.Add(z);
        }

        public float GetDial(string name)
        {
            var at = Find(Settings.dials, name);
            return at < 0 ? Blended(Cast.Dials.Named(name, "dial").Index) : Settings.dials[at].value;
        }

        /// <summary>Turns a dial, from -1 to 1. At 0 the character is as it was trained.</summary>
        public void SetDial(string name, float setting)
        {
            Cast.Dials.Named(name, "dial");
            Put(Settings.dials, new Setting(name, Within(name, setting, -1)));
        }

        /// <summary>Whether every character of the blend was measured on this dial.</summary>
        public bool HasGameUnits(string dial)
        {
            for (var i = 0; i < PartCount; i++)
                if (!Part(i).DialValues.ContainsKey(dial))
                    return false;
            return true;
        }

        /// <summary>The trait that the dial's setting should give the present blend, in the game's units.</summary>
        public float GetDialInGameUnits(string name)
        {
            var dial = Measured(name);
            var setting = GetDial(name);
            var i = 1;
            while (i < dial.Settings.Count - 1 && dial.Settings[i] < setting)
                i++;
            return Interpolate(setting, dial.Settings[i - 1], dial.Settings[i], Trait(dial, i - 1), Trait(dial, i));
        }

        /// <summary>Turns a dial to where the present blend should show this trait, or as near as it goes.</summary>
        public void SetDialInGameUnits(string name, float trait)
        {
            var dial = Measured(name);
            Finite(name, trait);
            // Measurements can dip, and only a rising curve can be read backwards.
            var low = Trait(dial, 0);
            var setting = dial.Settings[0];
            for (var i = 1; i < dial.Settings.Count && trait > low; i++)
            {
                var high = Math.Max(low, Trait(dial, i));
                setting = trait < high
                    ? Interpolate(trait, low, high, dial.Settings[i - 1], dial.Settings[i])
                    : dial.Settings[i];
                low = high;
            }
            SetDial(name, setting);
        }

        /// <summary>A context that is a number. It starts in the middle of the range that was trained.</summary>
        public float GetContext(string name)
        {
            var context = NumberContext(name);
            var at = Find(Settings.contexts, name);
            return at < 0 ? (context.Low + context.High) / 2 : Settings.contexts[at].value;
        }

        /// <summary>A context that has choices. It starts at the first.</summary>
        public string GetContextChoice(string name)
        {
            var at = Find(Settings.contexts, name);
            return at < 0 ? Choices(name)[0] : Settings.contexts[at].choice;
        }

        public void SetContext(string name, float value)
        {
            NumberContext(name);
            Put(Settings.contexts, new Setting(name, Finite(name, value)));
        }

        public void SetContext(string name, string choice)
        {
            ChoiceIndex(name, choice);
            Put(Settings.contexts, new Setting(name, 0, choice));
        }

        /// <summary>Returns to the first character, as it was exported, in the starting context.</summary>
        public void Clear()
        {
            Settings.blend.Clear();
            Settings.latent.Clear();
            Settings.dials.Clear();
            Settings.contexts.Clear();
            Settings.hasDifficulty = false;
        }

        /// <summary>Fills one row of the model's personality input.</summary>
        public void WritePersonality(float[] row)
        {
            RequireSoundSettings();
            Array.Clear(row, 0, row.Length);
            for (var i = 0; i < PartCount; i++)
            {
                var personality = Part(i).Personality;
                var share = Share(i);
                for (var j = 0; j < row.Length; j++)
                    row[j] += share * personality[j];
            }
            Settings.latent.CopyTo(row);
            PutOnSphere(row);
            foreach (var dial in Settings.dials)
                row[Cast.Dials.Named(dial.name, "dial").Index] = Within(dial.name, dial.value, -1);
            if (Settings.hasDifficulty)
                row[Cast.HandicapIndex] = 1 - Within("difficulty", Settings.difficulty, 0);
        }

        /// <summary>Fills one row of the model's context input.</summary>
        public void WriteContext(float[] row)
        {
            Array.Clear(row, 0, row.Length);
            for (var i = 0; i < Cast.Contexts.Count; i++)
            {
                var context = Cast.Contexts[i];
                if (context.Choices == null)
                    row[context.Index] = Finite(context.Name, GetContext(context.Name));
                else
                    row[context.Index + ChoiceIndex(context.Name, GetContextChoice(context.Name))] = 1;
            }
        }

        /// <summary>How much of the blend is this character, from 0 to 1.</summary>
        internal float ShareOf(string character) =>
            Enumerable.Range(0, PartCount).Where(i => Part(i).Name == character).Sum(i => Share(i));

        void Become(IReadOnlyList<Setting> blend)
        {
            RequireBlend(blend);
            Settings.latent.Clear();
            Settings.blend.Clear();
            for (var i = 0; i < blend.Count; i++)
                Settings.blend.Add(blend[i]);
        }

        // Settings also come from scene files and from code, and a scene may outlive its cast.
        void RequireSoundSettings()
        {
            var squares = 0f;
            foreach (var number in Settings.latent)
                squares += number * number;
            if (Settings.latent.Count > 0)
                RequireLatent(Settings.latent.Count, squares);
            else if (Settings.blend.Count > 0)
                RequireBlend(Settings.blend);
        }

        void RequireBlend(IReadOnlyList<Setting> blend)
        {
            var total = 0f;
            for (var i = 0; i < blend.Count; i++)
            {
                Cast.Characters.Named(blend[i].name, "character");
                total += blend[i].value >= 0 ? blend[i].value : float.NaN;
            }
            if (!(total > 0) || float.IsInfinity(total))
                throw new CastException("A blend needs finite weights of 0 or more, not all 0.");
            RequireDirection(blend);
        }

        void RequireDirection(IReadOnlyList<Setting> blend)
        {
            var squares = 0f;
            var anyDirection = false;
            for (var axis = 0; axis < Cast.LatentSize && blend.Count > 1; axis++)
            {
                float mix = 0, total = 0;
                for (var i = 0; i < blend.Count; i++)
                {
                    var pull = blend[i].value * Cast.Characters.Named(blend[i].name, "character").Personality[axis];
                    anyDirection |= pull != 0;
                    mix += pull;
                    total += blend[i].value;
                }
                squares += mix / total * (mix / total);
            }
            if (anyDirection && squares < Cancelled * Cancelled)
                throw new CastException(
                    "The characters of this blend are opposites, and cancel out. Give one of them more weight.");
        }

        // All zeros stay so, since they tell the model to take the game's own latent.
        void PutOnSphere(float[] row)
        {
            var squares = 0f;
            for (var axis = 0; axis < Cast.LatentSize; axis++)
                squares += row[axis] * row[axis];
            for (var axis = 0; axis < Cast.LatentSize && squares > 0; axis++)
                row[axis] /= (float)Math.Sqrt(squares);
        }

        int PartCount => Settings.latent.Count > 0 ? 0 : Math.Max(Settings.blend.Count, 1);

        Character Part(int i) =>
            Settings.blend.Count == 0 ? Cast.Characters[0] : Cast.Characters.Named(Settings.blend[i].name, "character");

        float Share(int i)
        {
            var total = 0f;
            foreach (var part in Settings.blend)
                total += part.value;
            return Settings.blend.Count == 0 ? 1 : Settings.blend[i].value / total;
        }

        float Blended(int index)
        {
            var sum = 0f;
            for (var i = 0; i < PartCount; i++)
                sum += Share(i) * Part(i).Personality[index];
            return sum;
        }

        float Trait(Dial dial, int setting)
        {
            var sum = 0f;
            for (var i = 0; i < PartCount; i++)
                sum += Share(i) * Part(i).DialValues[dial.Name][setting];
            return sum;
        }

        Dial Measured(string name)
        {
            var dial = Cast.Dials.Named(name, "dial");
            if (!HasGameUnits(name))
                throw new CastException($"The dial {name} was not measured on this character. Set it from -1 to 1.");
            return dial;
        }

        Context NumberContext(string name)
        {
            var context = Cast.Contexts.Named(name, "context");
            if (context.Choices != null)
                throw new CastException($"The context {name} takes a choice: {string.Join(", ", context.Choices)}.");
            return context;
        }

        string[] Choices(string name) =>
            Cast.Contexts.Named(name, "context").Choices
            ?? throw new CastException($"The context {name} takes a number.");

        int ChoiceIndex(string name, string choice)
        {
            var index = Array.IndexOf(Choices(name), choice);
            return index >= 0 ? index : throw CastException.Unknown(name, choice, Choices(name));
        }

        void RequireLatent(int size, float squaredLength)
        {
            if (Cast.LatentSize == 0)
                throw new CastException("Only an ADAP cast has latents. Choose a character or a blend.");
            if (size != Cast.LatentSize || (Finite("A latent's length", squaredLength) == 0 && Cast.LatentFrom == null))
                throw new CastException($"A latent needs {Cast.LatentSize} numbers, not all 0.");
        }

        void RequireUnbaked()
        {
            if (Cast.Baked)
                throw new CastException("This model is baked, so it has no controls. Export it without --bake.");
        }

        void Put(List<Setting> settings, Setting setting)
        {
            RequireUnbaked();
            var at = Find(settings, setting.name);
            if (at < 0)
                settings.Add(setting);
            else
                settings[at] = setting;
        }

        static int Find(List<Setting> settings, string name)
        {
            for (var i = 0; i < settings.Count; i++)
                if (settings[i].name == name)
                    return i;
            return -1;
        }

        static float Within(string name, float value, int low) =>
            low <= value && value <= 1 ? value : throw new CastException($"{name} goes from {low} to 1; got {value}.");

        static float Finite(string name, float value) =>
            Math.Abs(value) <= float.MaxValue ? value : throw new CastException($"{name} must be finite; got {value}.");

        static float Interpolate(float x, float x0, float x1, float y0, float y1) =>
            y0 + (y1 - y0) * (x - x0) / (x1 - x0);
    }
}
