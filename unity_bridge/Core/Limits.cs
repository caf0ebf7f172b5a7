using System;
using System.Linq;

namespace Duplex
{
    /// <summary>What an input accepts, by the same rules as in training and in Python's runtime.</summary>
    sealed class Limits
    {
        const float PixelSlack = 0.5f / 255; // of the brightest value; training rounds away less than this

        /// <summary>The manifest's word for the input: choices, pixels or mask. Null for plain numbers.</summary>
        public string Kind;

        public float[] Low, High;

        /// <summary>A mask's number of choices in each branch. Empty where the manifest does not say.</summary>
        public int[] Branches;

        public void CheckObservation(string name, float[] values)
        {
            for (var i = 0; i < values.Length; i++)
            {
                var value = values[i];
                if (float.IsNaN(value) || float.IsInfinity(value))
                    throw new CastException($"{name} holds NaN or infinity. Give the model finite numbers.");
                if (Kind == "choices" && (value < Low[i] || value > High[i] || value != Math.Floor(value)))
                    throw new CastException(
                        $"Number {i} of {name} is {value}, but its choices are the whole numbers from {Low[i]} to " +
                        $"{High[i]}. Give one of them, or train with a space that holds it.");
                if (Kind == "pixels" && (value < -PixelSlack * High[0] || value > (1 + PixelSlack) * High[0]))
                    throw new CastException(
                        $"{name} holds values from {values.Min()} to {values.Max()}, but is declared as an image " +
                        $"from 0 to {High[0]}. Scale the picture to that range.");
            }
        }

        public void CheckMask(bool[] allowed)
        {
            if (Array.IndexOf(allowed, true) < 0)
                throw new CastException("The mask forbids every choice. Allow one in each branch.");
            var start = 0;
            for (var branch = 0; branch < Branches.Length; branch++)
            {
                if (Array.IndexOf(allowed, true, start, Branches[branch]) < 0)
                    throw new CastException($"The mask forbids every choice of branch {branch}. Allow one of them.");
                start += Branches[branch];
            }
        }
    }
}
